// The mean and the sum of squared deviations from it, in one pass, by Chan's update. Within an
// unrolled block the counts are constants, so its divisions fold away.
//
// The mean is `mean + rest`, where `rest` has what rounding took from `mean`. So the gap between
// two means keeps its digits, however large they are, and wherever an outlier stands.
//
// ON_GPU  whether the device is one
// PADDED  defined for float on a CPU. x86 passes a struct of four as two pairs, which every loop
//         would then shuffle apart

#include "reducers/squaring.cl"

typedef struct {
    real_t mean[PARTS], rest[PARTS], squares, count;
#ifdef PADDED
    real_t unused;
#endif
} acc_t;
#define COUNTS true

INLINE acc_t identity(void) { return (acc_t){{0}, {0}, EXACT_ZERO, 0}; }

INLINE acc_t lift(value_t value, index_t ordinal)
{
    acc_t acc = {{0}, {0}, EXACT_ZERO, 1};
    EACH_PART(k) acc.mean[k] = part_of(value, k);
    return acc;
}

// A GPU's division of doubles takes many registers. Two of Newton's steps take few.
INLINE real_t reciprocal_of(real_t count)
{
    real_t r = 1 / (float)count;
    if (sizeof(real_t) > sizeof(float))
        UNROLLED for (int k = 0; k < 2; k++) r = fma(fma(-count, r, (real_t)1), r, r);
    return r;
}

// The part of their count that `b` has. All of it must be exactly 1.
INLINE real_t share_of(acc_t a, acc_t b)
{
    const real_t count = a.count + b.count;
    return a.count == 0 ? 1 : ON_GPU ? b.count * reciprocal_of(count) : b.count / count;
}

// The squared gap between their means, times `count`. Here and below, rests are subtracted and not
// added, as the compiler can then drop those that are 0.
INLINE real_t squared_gap(acc_t a, acc_t b, real_t count)
{
    real_t sum = EXACT_ZERO;
    EACH_PART(k) {
        const real_t gap = (b.mean[k] - a.mean[k]) - (a.rest[k] - b.rest[k]);
        sum += signed_product(gap * count, gap);
    }
    return sum;
}

// `a`, with the mean and the count of both.
INLINE acc_t moved_toward(acc_t a, acc_t b, real_t share)
{
    EACH_PART(k) {
        const real_t gap = b.mean[k] - a.mean[k], mean = fma(gap, share, a.mean[k]);
        const real_t lost = fma(gap, share, a.mean[k] - mean);
        a.mean[k] = mean, a.rest[k] = lost - fma(a.rest[k] - b.rest[k], share, -a.rest[k]);
    }
    a.count += b.count;
    return a;
}

// What `b` adds to the squares of `a`.
INLINE real_t more_squares(acc_t a, acc_t b)
{
    const real_t weight = a.count * share_of(a, b);
    return b.squares + (weight == 0 ? EXACT_ZERO : squared_gap(a, b, 1) * weight);
}

INLINE acc_t merge(acc_t a, acc_t b)
{
    a.squares += more_squares(a, b);
    return moved_toward(a, b, share_of(a, b));
}

// Welford's update, which needs no test for a count of 0. A partial result is more than one value.
#ifndef READS_PARTIALS
#define merge_element merge_value
INLINE acc_t merge_value(acc_t a, acc_t b)
{
    const real_t share = 1 / (a.count + 1);
    a.squares = fma(squared_gap(a, b, a.count), share, a.squares);
    return moved_toward(a, b, share);
}
#endif

// Late in a long run, one block changes the mean and the squares by less than their last digit.
// So the total compensates the squares, and moves what `rest` has gathered into `mean`.
#define OWN_TOTAL
typedef struct {
    acc_t value;
    real_t excess;
} total_t;

INLINE total_t add_block(total_t total, acc_t block)
{
    const real_t more = more_squares(total.value, block);
    const acc_t acc = moved_toward(total.value, block, share_of(total.value, block));
    EACH_PART(k) {
        const real_t mean = acc.mean[k] + acc.rest[k];
        total.value.mean[k] = mean, total.value.rest[k] = acc.rest[k] - (mean - acc.mean[k]);
    }
    total.value.squares = add_squares(acc.squares, &total.excess, more);
    total.value.count = acc.count;
    return total;
}

INLINE real_t squares_of(acc_t acc) { return acc.squares; }

INLINE acc_t rescaled(acc_t acc, real_t factor)
{
    EACH_PART(k) acc.mean[k] *= factor, acc.rest[k] *= factor;
    acc.squares = acc.squares * factor * factor;
    return acc;
}

// `mean - mean` turns -0 into 0. After an infinite value it is NaN, as NumPy's variance is.
INLINE real_t variance(acc_t acc, real_t count)
{
    EACH_PART(k) acc.squares += acc.mean[k] - acc.mean[k];
    return acc.squares / count;
}
