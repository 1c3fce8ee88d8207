/* A position's likeliest classes, normaliser and entropy, gathered while its logits pass through the cache.
   Every class counts. The likeliest are then computed again from unquantised weights, and the sums corrected. */

#define CHUNK 1024 /* classes */

typedef struct { float value; int32_t id, beam; } Choice;

typedef struct {
    double sum, moment; /* of exp(z) and of z exp(z), for z = logit - shift */
    float shift, log_sum, entropy;
    Choice *top;
} Prediction;

/* Twice the beam remains after padding, the end token and the banned token are passed over. */
INLINE Size kept_classes(const Model *m) { return most(8, 2 * m->beam + 2 + (m->banned >= 0)); }

/* Keeps the `count` best in order. Of equals, the earlier stays ahead. */
INLINE void offer(Choice *top, Size count, Choice choice) {
    if (!(choice.value > top[count - 1].value)) return;
    Size n = count - 1;
    for (; n && choice.value > top[n - 1].value; n--) top[n] = top[n - 1];
    top[n] = choice;
}

static void forget(Choice *top, Size count) {
    for (Size n = 0; n < count; n++) top[n] = (Choice){-INFINITY, -1, 0};
}

static void begin_prediction(const Model *m, Prediction *p, Choice *top) {
    *p = (Prediction){.shift = -1e30f, .top = top};
    forget(top, kept_classes(m));
}

/* The logits of `count` classes from `first` on. It spoils their padding. */
static void observe(const Model *m, Prediction *p, float *logits, Size first, Size count) {
    Size padded = rounded_up(count, LANES), kept = kept_classes(m);
    for (Size i = count; i < padded; i++) logits[i] = -INFINITY;
    Floats peaks = all(-INFINITY), sum = all(0), moment = all(0);
    for (Size i = 0; i < padded; i += LANES) peaks = larger(peaks, load(logits + i));
    float peak = top_of(peaks);
    if (peak > p->shift) {
        double gap = p->shift - peak, factor = exp(gap);
        p->moment = (p->moment + gap * p->sum) * factor, p->sum *= factor, p->shift = peak;
    }
    for (Size i = 0; i < padded; i += LANES) {
        Floats z = larger(all(-60), load(logits + i) - p->shift), weight = class_exps(z);
        sum += weight, moment += weight * z;
    }
    p->sum += sum_of(sum), p->moment += sum_of(moment);
    for (Size i = 0; i < padded && peak > p->top[kept - 1].value; i += LANES)
        for (unsigned lanes = above(load(logits + i), all(p->top[kept - 1].value)); lanes; lanes &= lanes - 1) {
            Size own = i + __builtin_ctz(lanes);
            offer(p->top, kept, (Choice){logits[own], first + own, 0});
        }
}

static float exact_logit(const Model *m, const float *state, Size id) {
    Size dim = m->decoder.dim, i = 0;
    const Stored *weights = m->classes + id * dim;
    Floats sums = all(0);
    for (; i + LANES <= dim; i += LANES) sums += load(state + i) * recall(weights + i);
    float sum = sum_of(sums);
    for (; i < dim; i++) sum += state[i] * recall_one(weights[i]);
    return sum * (float)m->output_scale + m->output.bias[id];
}

/* Afterwards `top` may be out of order. */
static void settle(const Model *m, Prediction *p, const float *state) {
    for (Choice *own = p->top; own < p->top + kept_classes(m) && own->id >= 0; own++) {
        double before = own->value - p->shift;
        own->value = exact_logit(m, state, own->id);
        double after = own->value - p->shift, lost = exp(before), gained = exp(after);
        p->sum += gained - lost, p->moment += after * gained - before * lost;
    }
    p->log_sum = p->shift + log(p->sum), p->entropy = at_least(log(p->sum) - p->moment / p->sum, 0);
}

/* For the `count` states in b->x. `logits` holds one chunk for each. */
static void predict(const Model *m, Buffers *b, Size count, Prediction *found, Choice *tops, float *logits) {
    Size classes = m->output.outputs, dim = m->decoder.dim, stride = CHUNK + 16;
    prepare(&b->operand, b->x, count, dim, dim);
    for (Size n = 0; n < count; n++) begin_prediction(m, found + n, tops + n * kept_classes(m));
    for (Size first = 0; first < classes && !b->team->dismissed; first += CHUNK) {
        Size size = least(CHUNK, classes - first);
        multiply(b->team, &m->output, &b->operand, first, size, logits, stride);
        for (Size n = 0; n < count && !b->team->dismissed; n++) observe(m, found + n, logits + n * stride, first, size);
    }
    for (Size n = 0; n < count && !b->team->dismissed; n++) settle(m, found + n, b->x + n * dim);
}
