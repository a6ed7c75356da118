// NumPy's functions of floats and complex numbers that are more than an expression. This file is
// included once for each precision.
//
// REAL, PAIR   float and float2, or double and double2. A complex number is a PAIR
// NAMED(name)  `name` with the precision as a suffix

#include "include/base.cl"

// It takes the sign of the divisor, where C's fmod takes that of the dividend.
INLINE REAL NAMED(remainder)(REAL a, REAL b)
{
    const REAL rest = fmod(a, b);
    if (rest == 0) return copysign((REAL)0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

// `floor(a / b)` would be wrong when the quotient rounds up to a whole number.
INLINE REAL NAMED(floor_divide)(REAL a, REAL b)
{
    if (b == 0) return a / b;
    const REAL rest = fmod(a, b);
    const REAL whole = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return whole == 0 ? copysign((REAL)0, a / b) : whole;
}

INLINE REAL NAMED(logaddexp)(REAL a, REAL b)
{
    const REAL gap = a == b ? 0 : fabs(a - b); // equal infinities have no gap
    return (a > b ? a : b) + log1p(exp(-gap));
}

INLINE PAIR NAMED(complex_multiply)(PAIR a, PAIR b)
{
    return (PAIR)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// Smith's algorithm: the larger part of `b` is scaled to 1, so that no square overflows.
INLINE PAIR NAMED(complex_divide)(PAIR a, PAIR b)
{
    if (b.x == 0 && b.y == 0) return a / fabs(b.x);
    const bool flat = fabs(b.x) >= fabs(b.y);
    const REAL larger = flat ? b.x : b.y, smaller = flat ? b.y : b.x, ratio = smaller / larger;
    const PAIR product = flat ? (PAIR)(a.x + a.y * ratio, a.y - a.x * ratio)
                              : (PAIR)(a.x * ratio + a.y, a.y * ratio - a.x);
    return product / (larger + smaller * ratio);
}
