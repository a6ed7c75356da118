// Turns a user's index into an offset within a table. No index gives an offset outside the table.

#include "include/base.cl"

// What an index outside [-extent, extent) does. The functions below take this as a constant.
// CLAMP is dpnp's "wrap": a negative index counts from the end, and is then clipped.
enum bounds { RAISE, FILL, WRAP, CLIP, CLAMP };

// An axis of a table that an index selects from.
typedef struct {
    long extent, stride;
    ulong reciprocal; // floor((2^64 - 1) / extent)
} table_axis_t;

// Where a lookup leads. `found` is 0 if the fill value is to be used instead.
typedef struct {
    index_t offset, found;
} entry_t;

// A float index as a long. NaN is out of bounds, and so is a fraction if `exact` is set.
#define WHOLE_PART(index, exact) \
    (isnan(index) || (exact && index != trunc(index)) ? LONG_MIN : convert_long_sat(index))

// Barrett's reduction: the estimated quotient is at most 1 short.
INLINE long modulo(ulong magnitude, bool negative, table_axis_t axis)
{
    ulong rest = magnitude - mul_hi(magnitude, axis.reciprocal) * axis.extent;
    if (rest >= (ulong)axis.extent) rest -= axis.extent;
    return negative && rest ? axis.extent - rest : rest;
}

// `flat / extent` and `flat % extent`, in the same way.
INLINE long outer_index(long flat, table_axis_t axis)
{
    const long estimate = mul_hi((ulong)flat, axis.reciprocal);
    return estimate + (flat - estimate * axis.extent >= axis.extent);
}

INLINE long inner_index(long flat, table_axis_t axis)
{
    return flat - outer_index(flat, axis) * axis.extent;
}

// A kernel that looks up one index at a time on a CPU sets this. A branch then costs it less than a
// negative index's sum.
#ifndef BRANCHES_ON_INDEX
#define BRANCHES_ON_INDEX false
#endif

// row_of_int and row_of_long give the row that `index` selects, or -1 if it is out of bounds. The
// int form saves a GPU the 64-bit arithmetic, and needs an extent below 2^31.
#define IS_LIKELY_BELOW(type, row, extent) __builtin_expect((u##type)row < (u##type)extent, 1)
#define DEFINE_ROW_OF(type)                                                          \
    INLINE index_t row_of_##type(type index, table_axis_t axis, enum bounds mode)    \
    {                                                                                \
        const type extent = axis.extent;                                             \
        if (mode == CLIP) return clamp(index, (type)0, extent - 1);                  \
        if (BRANCHES_ON_INDEX && IS_LIKELY_BELOW(type, index, extent)) return index; \
        const type row = index < 0 ? index + extent : index;                         \
        if (mode == CLAMP) return clamp(row, (type)0, extent - 1);                   \
        if (IS_LIKELY_BELOW(type, row, extent)) return row;                          \
        return mode == WRAP ? modulo(abs(index), index < 0, axis) : -1;              \
    }
DEFINE_ROW_OF(int)
DEFINE_ROW_OF(long)

INLINE index_t row_of_ulong(ulong index, table_axis_t axis, enum bounds mode)
{
    if (mode == WRAP && index >= (ulong)axis.extent) return modulo(index, false, axis);
    return row_of_long(min(index, (ulong)LONG_MAX), axis, mode);
}

// Sets the fault flag if `row` is -1. The kernel carries on, and the host discards its output.
INLINE index_t checked_row(index_t row, global int *fault)
{
    if (row < 0) *fault = 1;
    return row;
}

// A row of -1 counts as row 0, so that reading it is safe.
INLINE index_t row_offset(index_t row, table_axis_t axis)
{
    return (row < 0 ? 0 : row) * (index_t)axis.stride;
}

// An offset to prefetch, found without a branch. It is right for indices from 0 to the extent.
INLINE index_t likely_row_offset(long index, table_axis_t axis)
{
    return axis.stride * min((ulong)index, (ulong)axis.extent);
}
