// A float as `mantissa * 2^(exponent - EXPONENT_BIAS)`, with a sign.
//
// REAL_T  float or double

#include "include/base.cl"

#define IS_SINGLE (sizeof(REAL_T) == 4)
#define MANTISSA_BITS (IS_SINGLE ? 24 : 53)
#define NOT_FINITE (IS_SINGLE ? 255 : 2047) // the exponent of an infinity or a NaN
#define EXPONENT_BIAS (NOT_FINITE / 2 + MANTISSA_BITS - 1)

typedef struct {
    ulong mantissa;
    int exponent;
    bool is_negative;
} parts_t;

INLINE parts_t parts_of(REAL_T value)
{
    const union { REAL_T real; uint four; ulong eight; } raw = {value};
    const ulong bits = IS_SINGLE ? raw.four : raw.eight, leading = 1ul << (MANTISSA_BITS - 1);
    const int exponent = bits >> (MANTISSA_BITS - 1) & NOT_FINITE;
    const ulong mantissa = (bits & (leading - 1)) | (exponent ? leading : 0);
    return (parts_t){mantissa, max(exponent, 1), bits >> (8 * sizeof(REAL_T) - 1)};
}
