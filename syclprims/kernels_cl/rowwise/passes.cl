// What the rowwise kernels share. They make PASSES passes over a row, each of which reduces it to
// one statistic, and then map it. Between passes they hold a little of each element, so that the
// row is read from memory once.
//
// REAL_T                   the type of statistics, and of all that is held
// HELD_VALUES, STATISTICS  how many there are for an element, and for a row
//
// generated.cl has these functors. `pass` must be a constant.
//   first_stats(c, in)                 what is known of a row from its first element
//   step_of(pass, c, in, held, stats)  an element's term in the pass, and what to hold of it next
//   neutral(pass), combine(pass, a, b), is_sum(pass)  how terms are reduced
//   settle(pass, c, total, stats)      the statistic
//   map(c, in, held, stats)            the outputs
//
// Kernels load every input in every pass. The compiler drops the loads that a pass doesn't use.

#include "generated.cl"

#define EACH_PASS(pass) UNROLLED for (int pass = 0; pass < PASSES; pass++)

// What would be held of an element at the start of `pass`, for one that there is no room to hold.
INLINE held_t replay(int pass, context_t c, inputs_t in, stats_t stats)
{
    held_t held = {0};
    EACH_PASS(earlier) if (earlier < pass) held = step_of(earlier, c, in, held, stats).held;
    return held;
}

// A total of many blocks of terms. Sums are compensated, as in include/totals.cl.
typedef struct {
    real_t value, excess;
} running_t;

INLINE running_t no_terms(int pass) { return (running_t){neutral(pass), 0}; }

INLINE running_t add_terms(int pass, running_t total, real_t block)
{
    if (is_sum(pass)) KAHAN_ADD(real_t, total.value, total.excess, block);
    else total.value = combine(pass, total.value, block);
    return total;
}
