// The mean and the sum of squared deviations from it, in one pass, by Chan's update. Within an
// unrolled block the counts are constants, so its divisions fold away.

#include "lib/numbers.cl"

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

INLINE acc_t merge(acc_t a, acc_t b)
{
    const real_t count = a.count + b.count;
    const real_t share = a.count == 0 ? 1 : b.count / count;
    const value_t gap = b.mean - a.mean;
    const real_t weight = a.count * share;
    const real_t between = weight == 0 ? 0 : squared_norm(gap) * weight;
    return (acc_t){a.mean + gap * share, a.squares + b.squares + between, count};
}
