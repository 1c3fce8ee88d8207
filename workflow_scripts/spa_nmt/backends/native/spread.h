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
INLINE Size spare_rows(const Model *m) { return 8 + m->samples; }

/* Turns `logits` into log-probabilities and `raw` into scales. */
static void spread(const Model *m, const Prediction *p, float *logits, float *raw, float *spare, float *measures) {
    Size classes = m->output.outputs, stride = stride_of(&m->output), count = 0;
    const float low = m->lowest_scale, high = m->highest_scale, log_sum = p->log_sum, log_tail = logf(TAIL);
    SUM_OVER_CLASSES(expanded,
        logits[i] -= log_sum; raw[i] = exp_in_range(clamp(raw[i], low, high));
        float prob = quick_exp(at_most(logits[i], 0)); a += prob * (1 - prob) * raw[i] * raw[i])
    measures[3] = p->entropy, measures[4] = m->unit_variance / 2 * expanded.a;
    if (!m->samples) return;

    float *mean = spare, *scale = mean + stride, *log_copies = scale + stride, *mean_noise = log_copies + stride;
    float *weights = mean_noise + stride, *probs = weights + stride, *log_chance = probs + stride, *noise = spare + 8 * stride;
    int32_t *ids = (int32_t *)(log_chance + stride);
    EACH(classes, log_chance[i] = logits[i] + raw[i] * m->top_noise[i] - log_tail; weights[i] = log_chance[i] - m->log_lots[i])
    for (Size i = classes; i < rounded_up(classes, LANES); i++) weights[i] = -1;
    for (Size i = 0; i < classes; i += LANES)
        for (unsigned lanes = above(load(weights + i), all(0)) | above(load(logits + i), all(log_tail)); lanes; lanes &= lanes - 1)
            ids[count++] = i + __builtin_ctz(lanes);
    Size width = rounded_up(count, LANES);
    for (Size n = 0; n < width; n++) {
        Size id = n < count ? ids[n] : 0;
        log_copies[n] = logits[id] > log_tail ? 0 : at_least(-log_chance[id], 0);
        mean[n] = n < count ? logits[id] + log_copies[n] : -1000, scale[n] = (n < count) * raw[id], mean_noise[n] = m->mean_noise[id];
        for (Size draw = 0; draw < m->samples; draw++) noise[draw * width + n] = m->noise[id * m->samples + draw];
    }
    sampled_measures(width, mean, scale, m->samples, noise, mean_noise, weights, probs, measures);

    /* The same classes estimate the entropy without noise, which is known, so their error in it is taken off TU. */
    float kept_sum = softmax(mean, 1, weights, classes = width);
    SUM_OVER_CLASSES(change, a += probs[i] * log_copies[i] + weights[i] * (mean[i] - kept_sum - log_copies[i]))
    measures[0] = at_least(measures[0] + change.a + p->entropy, measures[1]);
}
#endif
