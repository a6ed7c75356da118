// How a kernel reduces an output again, from scaled values, if its sum of squares is out of range.
// With a reducer that is not SCALED, all of this compiles to nothing.
//
// SCALE_STEP   the power of two by which values are enlarged or shrunk
// LEAST_SUM    a smaller sum may have lost digits to underflow
// REAL_BITS_T  the unsigned integer of the size of real_t
// c.scale      what the prologue multiplies values by. The epilogue undoes that with `c.unit`

#include "generated.cl"
#include "include/votes.cl"

// Two bits, so that one int has the scales of a vector of outputs.
enum scale { UNSCALED, SHRUNK, ENLARGED };
#define SCALE_BITS 2

#ifdef SCALED

typedef REAL_BITS_T real_bits_t;
INLINE real_bits_t bits_of(real_t x) { return __builtin_astype(x, real_bits_t); }

// NaN is out of range too, as a difference that overflows can end in one.
INLINE bool is_in_range(acc_t acc)
{
    const real_t squares = squares_of(acc);
    const bool is_exact_zero = bits_of(squares) == bits_of(EXACT_ZERO);
    return (squares < INFINITY) & ((squares >= LEAST_SUM) | is_exact_zero);
}

INLINE enum scale scale_for(acc_t acc)
{
    return is_in_range(acc) ? UNSCALED : squares_of(acc) < LEAST_SUM ? ENLARGED : SHRUNK;
}

INLINE context_t at_scale(context_t c, enum scale scale)
{
    c.scale = scale == UNSCALED ? 1 : scale == SHRUNK ? 1 / SCALE_STEP : SCALE_STEP;
    c.unit = scale == UNSCALED ? 1 : scale == SHRUNK ? SCALE_STEP : 1 / SCALE_STEP;
    return c;
}

#else

#define is_in_range(acc) true
#define scale_for(acc) UNSCALED
#define at_scale(c, scale) (c)

#endif

// Of output `k` of a vector.
INLINE context_t at_own_scale(context_t c, int scales, int k)
{
    return at_scale(c, (enum scale)(scales >> k * SCALE_BITS & ((1 << SCALE_BITS) - 1)));
}

// Runs the statement that follows once, and once more if `condition` then holds. A copy for each
// run spares the first all work on scales, but takes more registers. Only heavy merges gain by it.
#if COUNTS
#define AGAIN_IF(condition) \
    UNROLLED for (int runs_ = 0; runs_ < 1 + MAY_RESCALE; runs_++) if (runs_ == 0 || (condition))
#else
#define AGAIN_IF(condition) \
    ROLLED for (int runs_ = 0; runs_ == 0 || (MAY_RESCALE && runs_ == 1 && (condition)); runs_++)
#endif
