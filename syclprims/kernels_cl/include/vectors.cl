// Vector loads and stores: VECTOR_WIDTH neighbouring elements in one instruction.
//
// Functors work on single elements, so a vector is held as an array of structs: `in[k].source` is
// component k of the operand `source`, and `at[k]` is its position. An operand whose access is not
// VECTOR or WORDS is moved one component at a time.

#include "include/nest.cl"

#define EACH_COMPONENT(k) UNROLLED for (int k = 0; k < VECTOR_WIDTH; k++)

// Fills `at` with the positions of a vector that lies within one run.
INLINE void vector_positions(position_t first, position_t stride, position_t *at)
{
    EACH_COMPONENT(k) at[k] = advance(first, stride, k);
}

// Loads `count` words of 32 bits from any address, by aligned loads and shifts. The first and the
// last load may take in up to three bytes that aren't wanted. No allocation ends within a word.
INLINE void load_words(global const uchar *start, int count, uint *words)
{
    const uint skew = (uint)(size_t)start % 4;
    global const uint *aligned = (global const uint *)(start - skew);
    uint next = aligned[0];
    UNROLLED for (int k = 0; k < count; k++) {
        const uint word = next;
        next = k + 1 < count || skew ? aligned[k + 1] : 0;
        words[k] = upsample(next, word) >> skew * 8;
    }
}

// Whether any input has the access WORDS. Its loads overlap only with no branch between.
INLINE bool loads_words(void)
{
    bool found = false;
    UNROLLED for (int k = 0; k < OPERANDS; k++) found |= access_of(k) == WORDS;
    return found;
}

// Loads the operand `name`, `shift` elements past `at`, into the field `name` of each of `in`.
#define LOAD_VECTOR(in, name, shift)                                                              \
    if (VECTOR_WIDTH > 1 && access_of(AT_##name) == VECTOR) {                                     \
        union { name##_vector_t whole; name##_t component[VECTOR_WIDTH]; } vector;                \
        vector.whole = *(global const name##_vector_t *)(c.name + (at[0].of[AT_##name] + shift)); \
        EACH_COMPONENT(k_) in[k_].name = vector.component[k_];                                    \
    } else if (access_of(AT_##name) == WORDS) {                                                   \
        union { uint four[VECTOR_WIDTH / 2 + 1]; name##_t component[VECTOR_WIDTH]; } vector;      \
        load_words((global const uchar *)(c.name + (at[0].of[AT_##name] + shift)),                \
                   sizeof(vector.component) / 4, vector.four);                                    \
        EACH_COMPONENT(k_) in[k_].name = vector.component[k_];                                    \
    } else {                                                                                      \
        EACH_COMPONENT(k_) in[k_].name = c.name[at[k_].of[AT_##name] + shift];                    \
    }

// Components of one or two bytes are shifted into 32-bit registers. If they were assigned through
// the union, Intel's compiler would keep the vector in private memory.
#define SET_COMPONENT(vector, k, type, value)                           \
    if (sizeof(value) < 4 && sizeof(vector.whole) > 4) {                \
        const int byte = k * sizeof(value);                             \
        union { uint bits; type narrow; } widened = {0};                \
        widened.narrow = value;                                         \
        const uint earlier = byte % 4 ? vector.four[byte / 4] : 0;      \
        vector.four[byte / 4] = earlier | widened.bits << byte % 4 * 8; \
    } else {                                                            \
        vector.component[k] = value;                                    \
    }

// Stores the field `name` of each of `out` to the operand of that name.
#define STORE_VECTOR(out, name)                                                   \
    if (VECTOR_WIDTH > 1 && access_of(AT_##name) == VECTOR) {                     \
        union {                                                                   \
            name##_vector_t whole;                                                \
            name##_t component[VECTOR_WIDTH];                                     \
            uint four[VECTOR_WIDTH / 2 + 1];                                      \
        } vector;                                                                 \
        EACH_COMPONENT(k_) SET_COMPONENT(vector, k_, name##_t, out[k_].name)      \
        *(global name##_vector_t *)(c.name + at[0].of[AT_##name]) = vector.whole; \
    } else {                                                                      \
        EACH_COMPONENT(k_) c.name[at[k_].of[AT_##name]] = out[k_].name;           \
    }
