// How every reduction accumulates: a short block is folded pairwise, and blocks are added to a
// total. A float sum's total carries its rounding error (Kahan), so error doesn't grow with length.
//
// The reducer gives acc_t, identity() and merge(), and defines COMPENSATED for a float sum. It
// may define merge_next, for when the second accumulator is known to come later in a run.

#include "lib/base.cl"
#include "<reducer>"

#ifndef merge_next
#define merge_next merge
#endif

// Overwrites `block`. `size` must be a constant power of two, and `in_order` a constant that says
// whether the block's elements are successive steps of one run.
INLINE acc_t fold_block(acc_t *block, int size, bool in_order)
{
    // `block` is a circular queue: each step takes two from its head and puts one at its tail.
    UNROLLED for (int k = 0; k < size - 1; k++) {
        const acc_t a = block[2 * k % size], b = block[(2 * k + 1) % size];
        block[k] = in_order ? merge_next(a, b) : merge(a, b);
    }
    return block[size > 1 ? size - 2 : 0];
}

INLINE acc_t fold_pairwise(acc_t *block, int size) { return fold_block(block, size, false); }
INLINE acc_t fold_run(acc_t *block, int size) { return fold_block(block, size, true); }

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
