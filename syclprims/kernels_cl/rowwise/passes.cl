// What the rowwise kernels share. They make PASSES passes over a row, each of which reduces it to
// a statistic, and then map it. Between passes they hold a little of each element, so that the
// row is read from memory once.
//
// REAL_T                   the type of statistics, and of all that is held
// HELD_VALUES, STATISTICS  how many there are for an element, and for a row
// LAST_TERMS               how many statistics the last pass finds, each from a term of its own
// SCALED                   defined if each row has a scale, by which its elements are multiplied.
//                          It is 1 at first. If a row needs another, the passes are made again
//
// generated.cl has these functors. `pass` must be a constant.
//   first_stats(c, in)                 what is known of a row from its first element
//   step_of(pass, c, in, held, stats)  an element's terms in the pass, and what to hold of it next
//   neutral(pass), combine(pass, a, b), is_sum(pass)  how terms are reduced
//   settle(pass + j, c, total, stats)  the statistic
//   needed_scale(c, stats)             with SCALED, judged by the statistics at a scale of 1
//   map(c, in, held, stats)            the outputs
//
// Kernels load every input in every pass. The compiler drops the loads that a pass doesn't use.

#include "generated.cl"
#include "include/votes.cl"

#define EACH_PASS(pass) UNROLLED for (int pass = 0; pass < PASSES; pass++)
#define TERMS_IN(pass) (pass == PASSES - 1 ? LAST_TERMS : 1)
// A loop whose end depended on `pass` would not be unrolled in full, and its arrays would spill.
#define EACH_TERM(j, pass) UNROLLED for (int j = 0; j < LAST_TERMS; j++) if (j < TERMS_IN(pass))

// In stats_t, the scale follows the statistics. The rest is known from a row's first element.
#define SCALE_SLOT (PASSES - 1 + LAST_TERMS)
#define FIRST_ROW_INPUT (SCALE_SLOT + MAY_RESCALE)

#ifdef SCALED
INLINE bool is_out_of_range(context_t c, stats_t stats) { return needed_scale(c, stats) != 1; }

// Gives a row the scale that it needs, and returns whether that is a new one.
INLINE bool rescale(context_t c, stats_t *stats)
{
    return (stats->of[SCALE_SLOT] = needed_scale(c, *stats)) != 1;
}
#else
#define is_out_of_range(c, stats) false
#define rescale(c, stats) false
#endif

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
