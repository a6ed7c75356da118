// How every reduction accumulates. A short block of values is reduced as a tree, and each block is
// added to a running total. A float total uses Kahan summation, so error doesn't grow with length.
//
// The reducer, one of reducers/ or a user's, gives the accumulator acc_t, identity() and merge().
// It may also define:
// COMPENSATED    if merge() is a float sum
// OWN_TOTAL      if it gives total_t and add_block() itself. A total_t starts with `acc_t value`,
//                its other members start as zero, and it is at most twice the size of acc_t
// COUNTS         as true, if merge() is much cheaper when each side has a known number of values.
//                A GPU then merges a tail's values in turn, and doesn't pad them to a block
// merge_next     for when the second accumulator is known to come later in the input
// merge_element  for when it is known to be that of one element

#include "include/base.cl"

#include "generated_reducer.cl"

#ifndef merge_next
#define merge_next merge
#endif
#ifndef COUNTS
#define COUNTS false
#endif
#ifndef merge_element
#define merge_element merge
#endif

// Reduces `block` as a tree, and overwrites it. `size` must be a constant power of two, and
// `in_order` a constant that says whether the values are successive steps of one run.
INLINE acc_t reduce_tree(acc_t *block, int size, bool in_order)
{
    // `block` is a circular queue: each step takes two from its head and puts one at its tail.
    UNROLLED for (int k = 0; k < size - 1; k++) {
        const acc_t a = block[2 * k % size], b = block[(2 * k + 1) % size];
        block[k] = in_order ? merge_next(a, b) : merge(a, b);
    }
    return block[size > 1 ? size - 2 : 0];
}

INLINE acc_t reduce_block(acc_t *block, int size) { return reduce_tree(block, size, false); }
INLINE acc_t reduce_in_order(acc_t *block, int size) { return reduce_tree(block, size, true); }

#ifndef OWN_TOTAL
typedef struct {
    acc_t value;
#ifdef COMPENSATED
    acc_t excess;
#endif
} total_t;

INLINE total_t add_block(total_t total, acc_t block)
{
#ifdef COMPENSATED
    KAHAN_ADD(acc_t, total.value, total.excess, block);
#else
    total.value = merge(total.value, block);
#endif
    return total;
}
#endif

INLINE total_t empty_total(void)
{
    const total_t total = {identity()};
    return total;
}
