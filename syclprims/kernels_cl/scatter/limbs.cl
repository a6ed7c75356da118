// How scatter_atomics_gpu.cl turns updates into integers. Their sums and maxima don't depend on
// order, so atomics give the same bits on every run.
//
// Each element of the target has a few unsigned integers, its limbs, which start as 0. They have 32
// bits where that is enough, and are stored as a struct of arrays. METHOD says what they hold:
//
// INTEGER_SUM  the sum
// GREATEST     the greatest of 32-bit keys that order as the updates do. BEATS says which way
// LATEST       one more than the number of the last entry
// FLOAT_SUM    an exact sum in fixed point. Each limb has `p.span` of its bits, which leaves room
//              for the carries if every entry lands in one place. Limb 0 starts at the highest bit
//              of any update, and only limbs down to the lowest are used. If an update is not
//              finite, a last limb counts positive and negative infinities. NaN is both.
//
// Before those comes a limb of sizes, if they are needed.
//
// p.slots        elements in each limb's array. The counter `slot` numbers them
// p.most_limbs  of values
// `exponents` is what reducers/exponents.cl found of the updates.

#include "scatter/common.cl"

#define INTEGER_SUM 0
#define GREATEST 1
#define LATEST 2
#define FLOAT_SUM 3

#define SIZE_LIMBS (NEEDS_SIZE && METHOD != LATEST)
#define SIGN_BIT 0x80000000u

#if METHOD == FLOAT_SUM
#include "include/float_parts.cl"
#endif

// An integer, and the limb of values that it goes to.
typedef struct {
    ulong bits;
    int limb;
} term_t;

// The limbs of values that are in use.
typedef struct {
    int count, top_exponent;
    bool has_infinities;
} in_use_t;

INLINE in_use_t limbs_of(context_t c, const params_t *p)
{
#if METHOD == FLOAT_SUM
    const int top = c.exponents->x, least = NOT_FINITE - c.exponents->y;
    if (least == 0) return (in_use_t){p->most_limbs, top, true};
    const int bits = max(top - least, 0) + MANTISSA_BITS;
    return (in_use_t){quotient(bits - 1, p->span) + 1, top, false};
#else
    return (in_use_t){1};
#endif
}

INLINE global limbs_t *value_at(context_t c, const params_t *p, int limb, index_t slot)
{
    return c.limbs + (SIZE_LIMBS + limb) * p->slots + slot;
}

#if METHOD == FLOAT_SUM

// A span has at least 33 bits, so a mantissa reaches into this many limbs at most.
#define TERMS (IS_SINGLE ? 2 : 3)

// The part of `value` that goes to the `n`th of its limbs.
INLINE term_t term_of(const params_t *p, in_use_t limbs, acc_t value, int n)
{
    const parts_t parts = parts_of(value);
    if (parts.exponent == NOT_FINITE) {
        const ulong counts = upsample((uint)!(value > 0), (uint)!(value < 0));
        return (term_t){n ? 0 : counts, limbs.count - 1};
    }
    const int span = p->span.value, depth = max(limbs.top_exponent - parts.exponent, 0);
    const int limb = quotient(depth, p->span) + n;
    const int shift = (limb + 1) * span - depth - MANTISSA_BITS;
    const ulong moved = shift < 0 ? parts.mantissa >> -shift : parts.mantissa << shift;
    const ulong bits = shift < span ? moved & ((1ul << span) - 1) : 0;
    return (term_t){parts.is_negative ? -bits : bits, limb};
}

// Adds the limbs, the least first.
INLINE acc_t total_at(context_t c, const params_t *p, in_use_t limbs, index_t slot)
{
    int limb = limbs.count - 1;
    acc_t total = 0;
    if (limbs.has_infinities) {
        const ulong counts = *value_at(c, p, limb--, slot);
        if (counts) return ((uint)counts ? INFINITY : 0) - (counts >> 32 ? INFINITY : 0);
    }
    ROLLED for (; limb >= 0; limb--) {
        const int unit = limbs.top_exponent + MANTISSA_BITS - (limb + 1) * p->span.value;
        total += ldexp((acc_t)(long)*value_at(c, p, limb, slot), unit - EXPONENT_BIAS);
    }
    return total;
}

#elif METHOD == GREATEST

#define FLIP (1 BEATS 0 ? 0 : ~0u)
#ifdef REAL_T
INLINE uint key_of(float value)
{
    const uint bits = as_uint(value);
    return isnan(value) ? ~0u : (bits & SIGN_BIT ? ~bits : bits | SIGN_BIT) ^ FLIP;
}

INLINE float value_of(uint key)
{
    const uint ordered = key ^ FLIP;
    return key ? as_float(ordered & SIGN_BIT ? ordered ^ SIGN_BIT : ~ordered) : identity();
}
#else
// WORST has the key 0.
INLINE uint key_of(acc_t value) { return ((uint)value ^ FLIP) - ((uint)(acc_t)WORST ^ FLIP); }

// The offset is 0. It hides a complement from Intel's CPU compiler, as `shielded` does.
INLINE acc_t value_of(uint key)
{
    return (key + ((uint)(acc_t)WORST ^ FLIP)) ^ (FLIP + (uint)get_global_offset(0));
}
#endif

#endif
