// The mean and the sum of squared deviations from it, in one pass, by Chan's update. Within an
// unrolled block the counts are constants, so its divisions fold away.

#include "reducers/numbers.cl"

typedef struct {
    value_t mean;
    real_t squares, count;
} acc_t;

INLINE acc_t identity(void) { return (acc_t){(value_t)0, 0, 0}; }

// `value - value` is NaN for an infinite value, as NumPy's variance is.
INLINE acc_t lift(value_t value, index_t ordinal)
{
    return (acc_t){value, squared_norm(value - value), 1};
}

// What merging `b` into `a` adds to each member of `a`. `gap` is b's mean less a's.
INLINE acc_t change_by(acc_t a, acc_t b, value_t gap)
{
    const real_t share = a.count == 0 ? 1 : b.count / (a.count + b.count);
    const real_t weight = a.count * share;
    const real_t between = weight == 0 ? 0 : squared_norm(gap) * weight;
    return (acc_t){gap * share, b.squares + between, b.count};
}

INLINE acc_t merge(acc_t a, acc_t b)
{
    const acc_t change = change_by(a, b, b.mean - a.mean);
    return (acc_t){a.mean + change.mean, a.squares + change.squares, a.count + change.count};
}

// Late in a long run, one block changes the mean and the squares by less than their last digit.
// So the total compensates both.
#define OWN_TOTAL
typedef struct {
    acc_t value;
    value_t mean_excess;
    real_t squares_excess;
} total_t;

INLINE total_t add_block(total_t total, acc_t block)
{
    const value_t gap = block.mean - total.value.mean + total.mean_excess;
    const acc_t change = change_by(total.value, block, gap);
    KAHAN_ADD(value_t, total.value.mean, total.mean_excess, change.mean);
    KAHAN_ADD(real_t, total.value.squares, total.squares_excess, change.squares);
    total.value.count += change.count;
    return total;
}
