// argmax and argmin: the ordinal, or position in C order, of the greatest or least value.
// The first wins a tie, and NaN beats everything.
// Floats become integers of the same order, so that a merge needs no test for NaN.
//
// BEATS        > or <
// KEY_T        the integer type of keys and of ordinals, and LAST is its greatest value
// WORST, BEST  the keys that lose to every other, and that beat every other
// BITS_T       for floats, the signed integer of their size

#include "reducers/numbers.cl"

// The key is `x`, and the ordinal `y`. Compilers would pack a struct of two into one integer, and
// spend most of a merge taking it apart.
typedef KEY_T acc_t __attribute__((ext_vector_type(2)));

INLINE KEY_T key_of(value_t value)
{
#ifdef REAL_T
    const union { value_t value; BITS_T bits; } signed_value = {value}, magnitude = {fabs(value)};
    const KEY_T key = signed_value.bits < 0 ? -magnitude.bits : magnitude.bits;
    return value != value ? BEST : key;
#else
    return value;
#endif
}

INLINE acc_t identity(void) { return (acc_t)(WORST, LAST); }
INLINE acc_t lift(value_t value, index_t ordinal) { return (acc_t)(key_of(value), (KEY_T)ordinal); }

// Scalar code for a CPU would otherwise branch here, and guess wrong half of the time.
INLINE acc_t winner(acc_t a, acc_t b, bool b_wins)
{
    return (acc_t)(__builtin_unpredictable(b_wins) ? b.x : a.x,
                   __builtin_unpredictable(b_wins) ? b.y : a.y);
}

INLINE acc_t merge(acc_t a, acc_t b)
{
    return winner(a, b, (b.x BEATS a.x) | ((b.x == a.x) & (b.y < a.y)));
}

// Ordinals rise along any run of the input. Partial results have no such order.
#ifndef READS_PARTIALS
#define ORDINALS_RISE
#define merge_next merge_later
INLINE acc_t merge_later(acc_t a, acc_t b) { return winner(a, b, b.x BEATS a.x); }
#endif
