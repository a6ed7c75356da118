// Random floats. The logarithm and the sine are series, since the library's may round differently
// in a kernel that is vectorised. This file is included once for each precision.
//
// REAL, BITS   float and uint, or double and ulong
// NAMED(name)  `name` with the precision as a suffix

#include "include/philox.cl"

#define SINGLE (sizeof(REAL) == 4)
#define MANTISSA_BITS (SINGLE ? 23 : 52)

// In [0, 1), from the highest 24 or 53 bits of two words.
INLINE REAL NAMED(unit_interval)(uint high, uint low)
{
    if (SINGLE) return (int)(high >> 8) * 0x1p-24f;
    return fma((REAL)(int)(low >> 11), (REAL)0x1p-53f, (REAL)high * 0x1p-32f);
}

// In [1, 2). It has one random bit less, and needs no conversion.
INLINE REAL NAMED(one_to_two)(uint high, uint low)
{
    union { REAL real; BITS bits; } number = {1};
    number.bits |= upsample(high, low) >> (64 - MANTISSA_BITS);
    return number.real;
}

INLINE REAL NAMED(random_uniform)(ulong number, ulong key)
{
    const philox_t block = random_block(number, key);
    return NAMED(unit_interval)(block.word[0], block.word[1]);
}

// Of a normal, positive number. With x = 2^n m and m near 1, log(m) = 2 atanh((m - 1) / (m + 1)).
INLINE REAL NAMED(logarithm)(REAL x)
{
    union { REAL real; BITS bits; } m = {x}, least = {M_SQRT1_2_F};
    const int n = (int)((m.bits - least.bits) >> (8 * sizeof(BITS) - 32)) >> MANTISSA_BITS % 32;
    m.bits -= (BITS)n << MANTISSA_BITS;
    const REAL s = (m.real - 1) / (m.real + 1);
    const REAL log2 = (REAL)0x1.62e43p-1f - 0x1.05c61p-29f - 0x1.950d88p-54f;
    REAL series = 0;
    UNROLLED for (int k = SINGLE ? 9 : 21; k > 0; k -= 2) series = fma(series, s * s, 2 / (REAL)k);
    return fma((REAL)n, log2, series * s);
}

// sin(t pi / 2) for |t| <= 1, by Taylor's series.
INLINE REAL NAMED(quarter_sine)(REAL t)
{
    const REAL x = t * ((REAL)0x1.921fb6p0f - 0x1.777a5cp-25f - 0x1.ee59dap-50f);
    REAL terms[11] = {1}, series = 0;
    UNROLLED for (int k = 1; k < 11; k++) terms[k] = terms[k - 1] / (-2 * k * (2 * k + 1));
    UNROLLED for (int k = SINGLE ? 6 : 10; k >= 0; k--) series = fma(series, x * x, terms[k]);
    return series * x;
}

// Box and Muller's transform. Half a turn gives the sine the same distribution as a whole one.
INLINE REAL NAMED(random_normal)(ulong number, ulong key)
{
    const philox_t block = random_block(number, key);
    // A float32 takes all 32 bits, so that its tails reach 6.7 deviations.
    const REAL tail = SINGLE ? fma((REAL)block.word[0], (REAL)0x1p-32f, (REAL)0x1p-33f)
                             : 2 - NAMED(one_to_two)(block.word[0], block.word[1]);
    const REAL half_step = SINGLE ? 0x1p-23f : 0x1p-52f;
    const REAL angle =
        fma(NAMED(one_to_two)(block.word[2], block.word[3]), (REAL)2, (REAL)-3) + half_step;
    return sqrt(-2 * NAMED(logarithm)(tail)) * NAMED(quarter_sine)(angle);
}

#undef SINGLE
#undef MANTISSA_BITS
