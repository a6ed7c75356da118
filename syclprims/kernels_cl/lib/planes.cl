// Accumulators in a CPU's local memory, with each word of the struct in a plane of its own, so
// that neighbouring lanes load and store whole vectors.
//
// PLANE_T  a type whose size divides that of acc_t

#include "lib/totals.cl"

// Defines `type read_<name>(planes, pitch, index)` and `write_<name>(planes, pitch, index, value)`.
#define PLANES_OF(type) (sizeof(type) / sizeof(PLANE_T))
#define DEFINE_PLANES(name, type)                                                             \
    typedef union { type value; PLANE_T word[PLANES_OF(type)]; } name##_words_t;              \
    INLINE type read_##name(local const PLANE_T *planes, index_t pitch, index_t index)        \
    {                                                                                         \
        name##_words_t words;                                                                 \
        UNROLLED for (int k = 0; k < PLANES_OF(type); k++)                                    \
            words.word[k] = planes[k * pitch + index];                                        \
        return words.value;                                                                   \
    }                                                                                         \
    INLINE void write_##name(local PLANE_T *planes, index_t pitch, index_t index, type value) \
    {                                                                                         \
        const name##_words_t words = {value};                                                 \
        UNROLLED for (int k = 0; k < PLANES_OF(type); k++)                                    \
            planes[k * pitch + index] = words.word[k];                                        \
    }

DEFINE_PLANES(acc, acc_t)
DEFINE_PLANES(total, total_t)
