// What the reducers that add squares share. If their sum is out of range, the kernel reduces again
// with each value multiplied by a power of two. reduce/scales.cl does that. Besides what
// include/totals.cl asks for, such a reducer gives squares_of(acc) and rescaled(acc, factor).
//
// REAL_MAX  the greatest finite real_t
// SCALED    defined unless the values are too narrow for their squares to leave the range

#include "reducers/numbers.cl"

#ifdef COMPLEX
#define PARTS 2
INLINE real_t part_of(value_t value, int k) { return k ? value.y : value.x; }
#else
#define PARTS 1
INLINE real_t part_of(value_t value, int k) { return value; }
#endif
#define EACH_PART(k) UNROLLED for (int k = 0; k < PARTS; k++)

INLINE value_t scaled(value_t value, real_t scale) { return value * scale; }

// A sum of zeros needs no second look, and a sum of squares that underflowed does. The sign tells
// them apart: the square of 0 is made -0, and a sum is -0 only if all its terms are.
#define EXACT_ZERO ((real_t)-0.0f)

// For `a` and `b` of one sign. With SCALED, it is EXACT_ZERO if either is 0, and only then.
INLINE real_t signed_product(real_t a, real_t b)
{
#ifdef SCALED
    return -fma(-a, b, (real_t)0);
#else
    return a * b;
#endif
}

// KAHAN_ADD, but quicker. No term is negative, so any finite `excess` leaves an infinite sum so.
INLINE real_t add_squares(real_t sum, real_t *excess, real_t squares)
{
    const real_t wanted = squares - *excess, error = ((sum + wanted) - sum) - wanted;
    *excess = error < REAL_MAX ? error : REAL_MAX;
    return sum + wanted;
}
