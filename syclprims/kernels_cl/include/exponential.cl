// Exponentials for a CPU, where the library's is a call that spills every vector register. Both are
// good to about an ulp. This file is included once for each precision.
//
// REAL, BITS   float and uint, or double and ulong
// NAMED(name)  `name` with the precision as a suffix

#include "include/base.cl"

#define SINGLE (sizeof(REAL) == 4)
// Adding this rounds to a whole number, and leaves the biased exponent in the low bits.
#define ROUNDER (SINGLE ? 0x1.8p23f + 127 : (REAL)0x1.8p52f + 1023)

// With x = n log(2) + r, this is the Taylor series of exp(r). `rounded` is n + ROUNDER.
INLINE REAL NAMED(exp_of_remainder)(REAL x, REAL rounded)
{
    const REAL log2_high = 0x1.62e4p-1f;
    const REAL log2_low = (REAL)0x1.7f7d1cp-20f + 0x1.ef357ap-45f - 0x1.87131ap-70f;
    const REAL n = rounded - ROUNDER, r = fma(-n, log2_low, fma(-n, log2_high, x));
    const int degree = SINGLE ? 7 : 13;
    long factorial = SINGLE ? 5040 : 6227020800;
    REAL series = 1 / (REAL)factorial;
    UNROLLED for (int k = degree; k > 0; k--) series = fma(series, r, 1 / (REAL)(factorial /= k));
    return series;
}

// 2^n, from n + ROUNDER.
INLINE REAL NAMED(power_of_two)(REAL rounded)
{
    union { REAL real; BITS bits; } power = {rounded};
    power.bits <<= SINGLE ? 23 : 52;
    return power.real;
}

// For x <= 0, -inf or NaN. What would be subnormal is 0.
INLINE REAL NAMED(exp_of_negative)(REAL x)
{
    const REAL rounded = fma(x, (REAL)M_LOG2E_F, ROUNDER);
    const REAL power = NAMED(exp_of_remainder)(x, rounded) * NAMED(power_of_two)(rounded);
    return x < (SINGLE ? -87 : -708) ? 0 : power;
}

// For any x. It scales in two halves, so that it overflows and underflows as it should.
INLINE REAL NAMED(exp)(REAL x)
{
    const REAL lowest = SINGLE ? -104 : -746, highest = SINGLE ? 89 : 710;
    // Subnormal arithmetic is slow on some CPUs, so a result of 0 is not computed.
    const REAL bounded = x < lowest ? 0 : x > highest ? highest : x;
    const REAL rounded = fma(bounded, (REAL)M_LOG2E_F, ROUNDER);
    const REAL first = fma(bounded, (REAL)M_LOG2E_F / 2, ROUNDER);
    const REAL scaled = NAMED(exp_of_remainder)(bounded, rounded) * NAMED(power_of_two)(first);
    return x < lowest ? 0 : scaled * NAMED(power_of_two)(rounded - first + ROUNDER);
}

#undef SINGLE
#undef ROUNDER
