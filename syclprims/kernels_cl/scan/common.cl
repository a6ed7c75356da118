// What the scan kernels share. Each element of the target is the sum of its row up to there, or
// the product.
//
// Sums are nested: a result is `splits before + (blocks before + (... + its own block so far))`,
// and what comes before a block is exactly the result at the end of the last block. Rounding is
// monotonic, so a scan of numbers that aren't negative never falls, and adding 0 changes nothing.
//
// Rows that are too few to fill the device are cut into splits, and then there are three launches:
// for each split's total, for the carries into each split, and for the results. No group ever
// waits for another.
//
// FINDS_TOTALS   whether this is the first of three
// READS_CARRIES  whether this is the last
// p.row_count, p.length, p.split_steps  rows in all, and the steps in a row and in a split
//
// generated.cl has the reducer, the prologue `map`, and the epilogue `finish`.

#include "generated.cl"

// The sum of many blocks. `low` is exactly what rounding has cut from `high`.
typedef struct {
    acc_t high, low;
} carry_t;

INLINE carry_t no_carry(void) { return (carry_t){identity(), identity()}; }

INLINE acc_t with_carry(carry_t carry, acc_t sum)
{
#ifdef COMPENSATED
    sum += carry.low;
#endif
    return merge(carry.high, sum);
}

INLINE carry_t carry_on(carry_t carry, acc_t block)
{
    const acc_t high = with_carry(carry, block);
#ifdef COMPENSATED // Knuth's two-sum
    const acc_t term = block + carry.low, taken = high - carry.high;
    const acc_t cut = (carry.high - (high - taken)) + (term - taken);
    carry.low = fabs(cut) < INFINITY ? cut : (acc_t)0;
#endif
    carry.high = high;
    return carry;
}

#if FINDS_TOTALS || READS_CARRIES
INLINE global carry_t *carry_into(context_t c, const params_t *p, index_t row, index_t split)
{
    return (global carry_t *)c.carries + split * p->row_count + row;
}
#endif

INLINE carry_t earlier_splits(context_t c, const params_t *p, index_t row, index_t split)
{
#if READS_CARRIES
    return *carry_into(c, p, row, split);
#else
    return no_carry();
#endif
}

INLINE void end_split(context_t c, const params_t *p, index_t row, index_t split, carry_t total)
{
#if FINDS_TOTALS
    carry_into(c, p, row, split)->high = total.high;
#endif
}

INLINE outputs_t result_of(context_t c, position_t at, carry_t splits, carry_t blocks, acc_t sum)
{
    sum = with_carry(blocks, sum);
    return finish(c, READS_CARRIES ? with_carry(splits, sum) : sum, at);
}

// Adds the element at `at` to `sum`, which is that of its block so far, and stores its result.
INLINE acc_t scan_element(context_t c, position_t at, carry_t splits, carry_t blocks, acc_t sum)
{
    sum = merge(sum, map(c, load(c, at), at));
    if (!FINDS_TOTALS) store(c, at, result_of(c, at, splits, blocks, sum));
    return sum;
}
