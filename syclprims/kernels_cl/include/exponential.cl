// An exponential for a CPU, where the library's is a call that spills every vector register.
//
// REAL  float or double

#include "include/base.cl"

#define SINGLE (sizeof(REAL) == 4)

// exp(x) to about an ulp, for x <= 0, -inf or NaN. What would be subnormal is 0.
// With x = n log(2) + r, it is 2^n times the Taylor series of exp(r).
INLINE REAL exp_of_negative(REAL x)
{
    // Adding this rounds to a whole number, and leaves the biased exponent in the low bits.
    const REAL rounder = SINGLE ? 0x1.8p23f + 127 : (REAL)0x1.8p52f + 1023;
    const REAL log2_high = 0x1.62e4p-1f, log2_low = (REAL)0x1.7f7d1cp-20f + 0x1.ef357ap-45f;
    union {
        REAL real;
        uint four;
        ulong eight;
    } power = {fma(x, (REAL)M_LOG2E_F, rounder)};
    const REAL n = power.real - rounder, r = fma(-n, log2_low, fma(-n, log2_high, x));
    if (SINGLE) power.four <<= 23;
    else power.eight <<= 52;

    const int degree = SINGLE ? 7 : 13;
    long factorial = SINGLE ? 5040 : 6227020800;
    REAL series = 1 / (REAL)factorial;
    UNROLLED for (int k = degree; k > 0; k--) series = fma(series, r, 1 / (REAL)(factorial /= k));
    return x < (SINGLE ? -87 : -708) ? 0 : series * power.real;
}
