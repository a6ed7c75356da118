// What a sorting network compares. A network isn't stable, so elements that tie but can be told
// apart must get different words:
//
// - For positions, a word has the key and then the element's place in its row. A 64-bit key leaves
//   no room, so its place travels beside it, and the two are PAIRS.
// - Of floats, only zeros and NaNs can be told apart. Keys have millions of codes that no float
//   uses, so each of these gets a range of codes, one for each place. Their bits are then fetched
//   from the source.
//
// WORD_BITS         32 or 64
// GIVES_POSITIONS, PAIRS
// ZERO_KEY, INFINITY_KEY  defined for a sort of floats' values
//
// generated.cl has the functors `key_of(bits)`, by which NaN is the greatest, and `bits_of(key)`.

#include "generated.cl"

#define PLACES 65536

// It is signed, as AVX2 can't compare unsigned numbers.
#if WORD_BITS == 32
typedef int word_t;
typedef uint code_t;
#else
typedef long word_t;
typedef ulong code_t;
#endif
#define SIGN ((code_t)1 << (WORD_BITS - 1))
#define PADDING ((word_t)(SIGN - 1))
#define FIRST_NAN ((code_t)INFINITY_KEY + PLACES + 1)

INLINE word_t word_of(source_t bits, int place)
{
    code_t code = key_of(bits);
#ifdef ZERO_KEY
    const code_t above_zero = code > INFINITY_KEY ? FIRST_NAN + place : code + PLACES;
    code = code < ZERO_KEY ? code : code == ZERO_KEY ? code + place : above_zero;
#endif
    return (GIVES_POSITIONS && !PAIRS ? code * PLACES + place : code) ^ SIGN;
}

// The place of the element whose bits are this word's result, or -1 if `result_of` gives them.
INLINE int tied_place(word_t word)
{
#ifdef ZERO_KEY
    const code_t past_zero = (word ^ SIGN) - ZERO_KEY, past_nan = (word ^ SIGN) - FIRST_NAN;
    return past_zero < PLACES ? past_zero : past_nan < PLACES ? past_nan : -1;
#else
    return -1;
#endif
}

// Of PAIRS, it takes the place.
INLINE target_t result_of(word_t word)
{
    code_t code = word ^ SIGN;
#ifdef ZERO_KEY
    code -= code > ZERO_KEY ? PLACES : 0;
#endif
    return GIVES_POSITIONS ? word & (PLACES - 1) : bits_of(code);
}
