// How every reduction accumulates: a short block is folded pairwise, and blocks are added to a
// total. A float sum's total carries its rounding error (Kahan), so error doesn't grow with length.
//
// The reducer gives acc_t, identity() and merge(), and defines COMPENSATED for a float sum.

#include "lib/base.cl"
#include "<reducer>"

// Overwrites `block`. `size` must be a constant power of two, up to 64.
INLINE acc_t fold_pairwise(acc_t *block, int size)
{
    UNROLLED for (int level = 5; level >= 0; level--)
        UNROLLED for (int k = 0; k < 1 << level; k++)
            if (2 << level <= size) block[k] = merge(block[k], block[k + (1 << level)]);
    return block[0];
}

typedef struct {
    acc_t value;
#ifdef COMPENSATED
    acc_t excess;
#endif
} total_t;

INLINE total_t no_total(void)
{
    const total_t total = {identity()};
    return total;
}

INLINE total_t add_block(total_t total, acc_t block)
{
#ifdef COMPENSATED
    const acc_t wanted = block - total.excess, sum = total.value + wanted;
    const acc_t excess = (sum - total.value) - wanted;
    return (total_t){sum, fabs(excess) < INFINITY ? excess : (acc_t)0};
#else
    return (total_t){merge(total.value, block)};
#endif
}
