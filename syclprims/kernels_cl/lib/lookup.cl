// Turns a user's indices into an offset within a table. No index gives one outside it.
//
// MODE           RAISE, FILL, WRAP or CLIP
// INDICES(X)     X(name, axis) for each input that holds an index
// INDEX_T        their type once decoded, and INDEX_VALUE(stored) decodes one
// WHOLE_T        int or long: holds any of them, and any extent
// FLOAT_INDEX, ULONG_INDEX  defined for the types that WHOLE_T holds only by saturating

#include "lib/operands.cl"

#define RAISE 1
#define FILL 2
#define WRAP 3
#define CLIP 4

#define AS_UNSIGNED(whole) (sizeof(WHOLE_T) == 4 ? (uint)(whole) : (ulong)(whole))

INLINE WHOLE_T whole_part(INDEX_T index)
{
#if defined(FLOAT_INDEX)
    const bool refused = isnan(index) || (MODE == RAISE && index != trunc(index));
    return refused ? LONG_MIN : convert_long_sat(index);
#elif defined(ULONG_INDEX)
    return min(index, (ulong)LONG_MAX);
#else
    return index;
#endif
}

// Barrett's reduction: the estimated quotient is at most 1 short.
INLINE long modulo(ulong magnitude, bool negative, lookup_t axis)
{
    ulong rest = magnitude - mul_hi(magnitude, axis.reciprocal) * axis.extent;
    if (rest >= (ulong)axis.extent) rest -= axis.extent;
    return negative && rest ? axis.extent - rest : rest;
}

// The row that `index` selects, or -1.
INLINE index_t resolve(INDEX_T index, lookup_t axis)
{
    const WHOLE_T extent = axis.extent, whole = whole_part(index);
    if (MODE == CLIP) return clamp(whole, (WHOLE_T)0, extent - 1);
    const WHOLE_T row = whole < 0 ? whole + extent : whole;
    if (__builtin_expect(AS_UNSIGNED(row) < AS_UNSIGNED(extent), 1)) return row;
#if MODE != WRAP
    return -1;
#elif defined(ULONG_INDEX)
    return modulo(index, false, axis);
#else
    return modulo(abs(whole), whole < 0, axis);
#endif
}

typedef struct {
    index_t offset, found;
} entry_t;

// Under RAISE a bad index sets the fault flag and reads row 0, which the host then discards.
INLINE entry_t look_up(context_t c, inputs_t in)
{
    index_t offset = 0;
    bool found = true;
#define ADD_TERM(name, axis)                                                        \
    {                                                                               \
        const index_t row = resolve(INDEX_VALUE(in.name), c.bindings.lookup[axis]); \
        found &= row >= 0;                                                          \
        offset += (row < 0 ? 0 : row) * (index_t)c.bindings.lookup[axis].stride;    \
    }
    INDICES(ADD_TERM)
#if MODE == RAISE
    if (!found) *c.fault = 1;
#endif
    return (entry_t){offset, found || MODE != FILL};
}

// An offset to prefetch, found without a branch. It is right for indices from 0 to the extent.
INLINE index_t likely_offset(context_t c, inputs_t in)
{
    index_t offset = 0;
#define ADD_GUESS(name, axis)                  \
    offset += c.bindings.lookup[axis].stride * \
              min((ulong)whole_part(INDEX_VALUE(in.name)), (ulong)c.bindings.lookup[axis].extent);
    INDICES(ADD_GUESS)
    return offset;
}

// What a gather gives for an entry that is not found, which only FILL reports.
#if MODE == FILL
#define fill_value(c) SCALAR(target_t, c.bindings.scalar[0])
#else
#define fill_value(c) ((target_t)0)
#endif
