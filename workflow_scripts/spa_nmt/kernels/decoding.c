/* The work on [rows, classes] logits during and after a beam search. */

#include "maths.h"

#define GROUP 128
#define UNSHIFTED_LIMIT 30

/* Each row's k largest logits in order, leaving out three classes, and the logsumexp of them all. */
void top_logits(int64_t threads, int64_t rows, int64_t classes, const float *all_logits, int64_t k, int64_t banned,
                int64_t second_banned, int64_t third_banned, float *all_top, int64_t *all_ids, float *log_sums) {
    EACH_ROW {
        const float *logits = all_logits + row * classes;
        float *top = all_top + row * k, shift = -INFINITY;
        int64_t *ids = all_ids + row * k;
        for (int64_t n = 0; n < k; n++) top[n] = -INFINITY, ids[n] = banned;
        for (int64_t first = 0; first < classes; first += GROUP) {
            int64_t count = first + GROUP < classes ? GROUP : classes - first;
            float most = largest(logits + first, count);
            shift = at_least(most, shift);
            if (most <= top[k - 1]) continue;
            for (int64_t i = first; i < first + count; i++) {
                if (!(logits[i] > top[k - 1]) || i == banned || i == second_banned || i == third_banned) continue;
                int64_t n = k - 1;
                for (; n && logits[i] > top[n - 1]; n--) top[n] = top[n - 1], ids[n] = ids[n - 1];
                top[n] = logits[i], ids[n] = i;
            }
        }
        SUM_OVER_CLASSES(sums, a += quick_exp(logits[i] - shift))
        log_sums[row] = shift + log(sums.a);
    }
}

/* Writes one sample's weights exp(z), with z = mean + scale * noise - shift, and sums exp(z) and z exp(z). */
static Sums sample(const float *mean, const float *scale, const float *noise, float shift, float *weights,
                   int64_t classes) {
    SUM_OVER_CLASSES(sums,
        float z = mean[i] + scale[i] * noise[i] - shift, weight = saturating_exp(z);
        weights[i] = weight; a += weight; b += weight * z)
    return sums;
}

/* TU, KU and RMI, from log-probabilities and their scales. It leaves the samples' mean in `probs`. */
static void sampled_measures(int64_t classes, const float *mean, const float *scale, int64_t samples, const float *noise,
                             const float *mean_noise, float *weights, float *probs, float *measures) {
    double data = 0, log_sums = 0;
    EACH_CLASS(probs[i] = 0)
    for (const float *draw = noise; draw < noise + samples * classes; draw += classes) {
        /* A sample about log-probabilities is nearly normalised, so it rarely needs a shift by its maximum. */
        float shift = 0;
        Sums sums = sample(mean, scale, draw, shift, weights, classes);
        if (!(fabs(log(sums.a)) < UNSHIFTED_LIMIT)) {
            EACH_CLASS(weights[i] = mean[i] + scale[i] * draw[i])
            shift = largest(weights, classes);
            sums = sample(mean, scale, draw, shift, weights, classes);
        }
        data += (log(sums.a) - sums.b / sums.a) / samples, log_sums += (log(sums.a) + shift) / samples;
        float share = 1 / (sums.a * samples);
        EACH_CLASS(probs[i] += share * weights[i])
    }
    float offset = log_sums;
    SUM_OVER_CLASSES(mixed,
        float log_prob = quick_log(at_least(probs[i], 1e-37f));
        a -= probs[i] * log_prob; b += probs[i] * (log_prob - mean[i] - scale[i] * mean_noise[i] + offset))
    measures[0] = mixed.a, measures[1] = at_least(mixed.a - data, 0), measures[2] = at_least(mixed.b, 0);
}

/* Five measures a row: TU, KU and RMI, if there are samples; then TU_second_order and KU_second_order.
   Scratch is four rows a thread. */
void logit_measures(int64_t threads, int64_t rows, int64_t classes, const float *all_logits, const float *all_raw,
                    double lowest, double highest, double unit_variance, int64_t samples, const float *noise,
                    const float *mean_noise, float *scratch, float *all_measures) {
    EACH_ROW {
        const float *logits = all_logits + row * classes, *raw = all_raw + row * classes, low = lowest, high = highest;
        float *mean = scratch + part * 4 * classes, *scale = mean + classes, *weights = scale + classes;
        float *probs = weights + classes, *measures = all_measures + row * 5;
        float log_sum = softmax(logits, 1, probs, classes);
        SUM_OVER_CLASSES(expanded,
            mean[i] = logits[i] - log_sum; scale[i] = exp_in_range(clamp(raw[i], low, high));
            a -= probs[i] * mean[i]; b += probs[i] * (1 - probs[i]) * scale[i] * scale[i])
        measures[3] = expanded.a, measures[4] = unit_variance / 2 * expanded.b;
        if (samples) sampled_measures(classes, mean, scale, samples, noise, mean_noise, weights, probs, measures);
    }
}
