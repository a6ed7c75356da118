// The range of the exponents of floats. `x` is the greatest biased exponent of a finite value, and `y`
// is 255 minus the least of a value other than 0. An infinity or a NaN makes `y` NOT_FINITE.

#include "include/base.cl"

#define NOT_FINITE 255
typedef uint2 acc_t;

INLINE acc_t identity(void) { return 0; }
INLINE acc_t merge(acc_t a, acc_t b) { return max(a, b); }

INLINE acc_t lift(float value, index_t ordinal)
{
    const uint exponent = max(as_uint(value) >> 23 & 255, 1u);
    if (exponent == 255) return (acc_t)(0, NOT_FINITE);
    return as_uint(value) << 1 ? (acc_t)(exponent, 255 - exponent) : identity();
}
