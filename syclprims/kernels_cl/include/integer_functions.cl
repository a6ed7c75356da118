// NumPy's functions of integers that are more than an expression.

#include "include/base.cl"

// By repeated squaring. It wraps, so its low bits serve every integer type.
INLINE ulong integer_power(ulong base, ulong exponent)
{
    ulong result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}
