/* A student's measures at one position: logit_measures' five.

   In fp32 every class is sampled. In int8, a class whose weight reaches TAIL in some sample is kept. Any other is kept
   with a chance in proportion to its largest weight, by a fixed lot, and stands for 1 / chance equal classes. Copies of
   a class leave KU and RMI as they are, so only TU needs to know of them. */

#define TAIL 5e-3f

#ifndef INT8
INLINE Size spare_rows(const Model *m) { return 4; }

static void spread(const Model *m, const Prediction *p, float *logits, float *raw, float *spare, float *measures) {
    logit_measures(1, 1, m->output.outputs, logits, raw, m->lowest_scale, m->highest_scale, m->unit_variance, m->samples,
                   m->noise, m->mean_noise, spare, measures);
}
#else
INLINE Size spare_rows(const Model *m) { return 7 + rounded_up(m->samples, 4); }

/* A bit for each of the PAD classes from `first` on that is kept. */
INLINE uint64_t kept_bits(const Model *m, const float *log_probs, const float *scales, Size first, float log_tail) {
    uint64_t bits = 0;
    UNROLLED for (Size i = first; i < first + PAD; i += LANES) {
        Floats lift = larger(all(0), load(scales + i) * load(m->top_noise + i) - load(m->log_lots + i));
        bits |= (uint64_t)above(load(log_probs + i) + lift, all(log_tail)) << (i - first);
    }
    return bits;
}

/* Turns `logits` into log-probabilities and `raw` into scales. */
static void spread(const Model *m, const Prediction *p, float *logits, float *raw, float *spare, float *measures) {
    Size classes = m->output.outputs, padded = rounded_up(classes, PAD), stride = stride_of(&m->output), count = 0;
    const Floats low = all(m->lowest_scale), high = all(m->highest_scale), log_sum = all(p->log_sum);
    Floats expanded = all(0);
    for (Size i = classes; i < padded; i++) logits[i] = -INFINITY;
    for (Size i = 0; i < padded; i += LANES) {
        Floats own = load(logits + i) - log_sum, size = class_exps(smaller(high, larger(low, load(raw + i))));
        Floats prob = class_exps(smaller(all(0), larger(all(-60), own)));
        store(logits + i, own), store(raw + i, size), expanded += (prob - prob * prob) * size * size;
    }
    measures[3] = p->entropy, measures[4] = m->unit_variance / 2 * sum_of(expanded);
    if (!m->samples) return;

    float *mean = spare, *scale = mean + stride, *log_copies = scale + stride, *mean_noise = log_copies + stride;
    float *weights = mean_noise + stride, *probs = weights + stride, *noise = spare + 7 * stride;
    int32_t *ids = (int32_t *)(probs + stride);
    const float log_tail = logf(TAIL);
    for (Size first = 0; first < padded; first += PAD)
        for (uint64_t bits = kept_bits(m, logits, raw, first, log_tail); bits; bits &= bits - 1) {
            Size id = ids[count] = first + __builtin_ctzll(bits);
            mean[count] = logits[id], scale[count] = raw[id], mean_noise[count] = m->mean_noise[id];
            log_copies[count++] = log_tail - logits[id] - raw[id] * m->top_noise[id];
            _mm_prefetch(m->noise + id * m->samples, _MM_HINT_T0), _mm_prefetch(m->noise + (id + 1) * m->samples - 1, _MM_HINT_T0);
        }
    EACH(count, log_copies[i] = mean[i] > log_tail ? 0 : at_least(log_copies[i], 0); mean[i] += log_copies[i])
    Size width = rounded_up(count, LANES);
    for (Size n = count; n < width; n++) ids[n] = scale[n] = mean_noise[n] = log_copies[n] = 0, mean[n] = -1000;
    for (Size n = 0; n < width; n += 4) {
        const float *draws[4];
        UNROLLED for (int k = 0; k < 4; k++) draws[k] = m->noise + ids[n + k] * m->samples;
        for (Size draw = 0; draw < m->samples; draw += 4) { /* the last block may read and write three draws too many */
            __m128 x[4];
            UNROLLED for (int k = 0; k < 4; k++) x[k] = _mm_loadu_ps(draws[k] + draw);
            _MM_TRANSPOSE4_PS(x[0], x[1], x[2], x[3]);
            UNROLLED for (int k = 0; k < 4; k++) _mm_storeu_ps(noise + (draw + k) * width + n, x[k]);
        }
    }
    sampled_measures(width, mean, scale, m->samples, noise, mean_noise, weights, probs, measures);

    /* The same classes estimate the entropy without noise, which is known, so their error in it is taken off TU. */
    float kept_sum = softmax(mean, 1, weights, classes = width);
    SUM_OVER_CLASSES(change, a += probs[i] * log_copies[i] + weights[i] * (mean[i] - kept_sum - log_copies[i]))
    measures[0] = at_least(measures[0] + change.a + p->entropy, measures[1]);
}
#endif
