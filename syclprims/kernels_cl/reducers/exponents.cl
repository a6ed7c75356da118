// The range of the exponents of floats. `x` is the greatest biased exponent of a finite value, and
// `y` is NOT_FINITE minus the least of a value other than 0. An infinity or a NaN makes `y`
// NOT_FINITE.

#include "include/float_parts.cl"

typedef uint2 acc_t;

INLINE acc_t identity(void) { return 0; }
INLINE acc_t merge(acc_t a, acc_t b) { return max(a, b); }

INLINE acc_t lift(REAL_T value, index_t ordinal)
{
    const parts_t parts = parts_of(value);
    if (parts.exponent == NOT_FINITE) return (acc_t)(0, NOT_FINITE);
    return parts.mantissa ? (acc_t)(parts.exponent, NOT_FINITE - parts.exponent) : identity();
}
