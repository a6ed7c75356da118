// How a CPU deals with sums of squares that are out of range. Any branch would slow its loops down,
// so they store every result as it is, and only watch the range. A group that has seen a sum
// outside it then goes over its outputs again, and mends those. Where two groups overlap, each
// mends after its own store, so the last store is right.

#include "reduce/scales.cl"

#ifdef SCALED

// `total` shows an infinity or a NaN. `least` is in bits, among which EXACT_ZERO is large.
typedef struct {
    real_t total;
    real_bits_t least;
} watch_t;

INLINE watch_t start_watch(void) { return (watch_t){0, ~(real_bits_t)0}; }

INLINE void watch_range(watch_t *watch, acc_t acc)
{
    watch->total += squares_of(acc);
    watch->least = min(watch->least, bits_of(squares_of(acc)));
}

// The whole group must call it.
INLINE bool must_mend(local int *ballot, watch_t watch)
{
    return any_in_group(ballot, !(watch.total < INFINITY) | (watch.least < bits_of(LEAST_SUM)));
}

// Reduces every `gap`th step of a nest from `first` to `end`. It is little code, as it seldom runs.
// Scaled values give NaN only if there is no other answer, so it stops at one.
INLINE acc_t reduce_again(context_t c, position_t top, const axis_t *axes, int rank, index_t first,
                          index_t gap, index_t end)
{
    total_t total = empty_total();
    SCALAR_LOOP for (; first < end && !isnan(squares_of(total.value)); first += gap) {
        const position_t at = locate(top, axes, rank, first);
        total = add_block(total, map(c, load(c, at), at));
    }
    return total.value;
}

#else

typedef int watch_t;
#define start_watch() 0
#define watch_range(watch, acc)
#define must_mend(ballot, watch) false
#define reduce_again(...) identity()

#endif
