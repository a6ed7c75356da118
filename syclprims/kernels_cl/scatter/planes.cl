// How scatter_atomics_gpu.cl turns updates into integers. Their sums and maxima don't depend on
// order, so atomics give the same bits on every run.
//
// A plane is a ulong for each element of the target, which starts as 0. METHOD says what they hold:
//
// INTEGER_SUM  the sum
// GREATEST     the greatest of 32-bit keys that order as the updates do. BEATS says which way
// LATEST       one more than the number of the last entry
// FLOAT_SUM    an exact sum in fixed point. Each plane has `p.span` of its bits, which leaves room
//              for the carries if every entry lands in one place. Plane 0 starts at the highest bit
//              of any update, and only planes down to the lowest are used. If an update is not
//              finite, a last plane counts positive and negative infinities. NaN is both.
//
// Before those comes a plane of sizes, if they are needed.
//
// p.slots        elements in a plane. The counter `slot` numbers them
// p.most_planes  of values
// `exponents` is what reducers/exponents.cl found of the updates.

#include "scatter/common.cl"

#define INTEGER_SUM 0
#define GREATEST 1
#define LATEST 2
#define FLOAT_SUM 3

#define SIZE_PLANES (NEEDS_SIZE && METHOD != LATEST)
#define SIGN_BIT 0x80000000u

#if METHOD == FLOAT_SUM
#include "include/float_parts.cl"
#endif

// An integer, and the plane of values that it goes to.
typedef struct {
    ulong bits;
    int plane;
} term_t;

// The planes of values that are in use.
typedef struct {
    int count, top_exponent;
    bool has_infinities;
} in_use_t;

INLINE in_use_t planes_of(context_t c, const params_t *p)
{
#if METHOD == FLOAT_SUM
    const int top = c.exponents->x, least = NOT_FINITE - c.exponents->y;
    if (least == 0) return (in_use_t){p->most_planes, top, true};
    const int bits = max(top - least, 0) + MANTISSA_BITS;
    return (in_use_t){quotient(bits - 1, p->span) + 1, top, false};
#else
    return (in_use_t){1};
#endif
}

INLINE global ulong *value_at(context_t c, const params_t *p, int plane, index_t slot)
{
    return c.planes + (SIZE_PLANES + plane) * p->slots + slot;
}

#if METHOD == FLOAT_SUM

// A span has at least 33 bits, so a mantissa reaches into this many planes at most.
#define TERMS (IS_SINGLE ? 2 : 3)

// The part of `value` that goes to the `n`th of its planes.
INLINE term_t term_of(const params_t *p, in_use_t planes, acc_t value, int n)
{
    const parts_t parts = parts_of(value);
    if (parts.exponent == NOT_FINITE) {
        const ulong counts = upsample((uint)!(value > 0), (uint)!(value < 0));
        return (term_t){n ? 0 : counts, planes.count - 1};
    }
    const int span = p->span.value, depth = max(planes.top_exponent - parts.exponent, 0);
    const int plane = quotient(depth, p->span) + n;
    const int shift = (plane + 1) * span - depth - MANTISSA_BITS;
    const ulong moved = shift < 0 ? parts.mantissa >> -shift : parts.mantissa << shift;
    const ulong bits = shift < span ? moved & ((1ul << span) - 1) : 0;
    return (term_t){parts.is_negative ? -bits : bits, plane};
}

// Adds the planes, the least first.
INLINE acc_t total_at(context_t c, const params_t *p, in_use_t planes, index_t slot)
{
    int plane = planes.count - 1;
    acc_t total = 0;
    if (planes.has_infinities) {
        const ulong counts = *value_at(c, p, plane--, slot);
        if (counts) return ((uint)counts ? INFINITY : 0) - (counts >> 32 ? INFINITY : 0);
    }
    ROLLED for (; plane >= 0; plane--) {
        const int unit = planes.top_exponent + MANTISSA_BITS - (plane + 1) * p->span.value;
        total += ldexp((acc_t)(long)*value_at(c, p, plane, slot), unit - EXPONENT_BIAS);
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
INLINE acc_t value_of(uint key) { return (key + ((uint)(acc_t)WORST ^ FLIP)) ^ FLIP; }
#endif

#endif
