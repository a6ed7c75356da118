// Accumulators in a CPU's local memory, laid out as a struct of arrays. Neighbouring lanes then
// load and store whole SIMD registers, where an array of structs would need gathers.
//
// MEMBER_T  the unit into which a struct is cut. Its size divides that of acc_t

#include "include/totals.cl"

#define MEMBERS(type) (sizeof(type) / sizeof(MEMBER_T))

// Defines `read_<name>(arrays, length, index)` and `write_<name>(arrays, length, index, value)`.
#define DEFINE_ACCESSORS(name, type)                                                            \
    typedef union { type value; MEMBER_T member[MEMBERS(type)]; } name##_members_t;             \
    INLINE type read_##name(local const MEMBER_T *arrays, index_t length, index_t index)        \
    {                                                                                           \
        name##_members_t members;                                                               \
        UNROLLED for (int k = 0; k < MEMBERS(type); k++)                                        \
            members.member[k] = arrays[k * length + index];                                     \
        return members.value;                                                                   \
    }                                                                                           \
    INLINE void write_##name(local MEMBER_T *arrays, index_t length, index_t index, type value) \
    {                                                                                           \
        const name##_members_t members = {value};                                               \
        UNROLLED for (int k = 0; k < MEMBERS(type); k++)                                        \
            arrays[k * length + index] = members.member[k];                                     \
    }

DEFINE_ACCESSORS(acc, acc_t)
DEFINE_ACCESSORS(total, total_t)
