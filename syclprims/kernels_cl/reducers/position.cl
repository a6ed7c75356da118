// argmax and argmin: the ordinal, or position in C order, of the greatest or least value.
// The first wins a tie, and NaN beats everything.
// Floats become integers of the same order, so that a merge needs no test for NaN.
//
// BEATS        > or <
// KEY_T        the integer type that is compared
// WORST, BEST  the keys that lose to every other, and that beat every other
// ORDINAL_T    int or long, and LAST is its greatest value

#include "reducers/numbers.cl"

typedef struct {
    KEY_T key;
    ORDINAL_T ordinal;
} acc_t;

INLINE KEY_T key_of(value_t value)
{
#ifdef REAL_T
    const union { value_t value; KEY_T bits; } signed_value = {value}, magnitude = {fabs(value)};
    const KEY_T key = signed_value.bits < 0 ? -magnitude.bits : magnitude.bits;
    return value != value ? BEST : key;
#else
    return value;
#endif
}

INLINE acc_t identity(void) { return (acc_t){WORST, LAST}; }
INLINE acc_t lift(value_t value, index_t ordinal) { return (acc_t){key_of(value), ordinal}; }

INLINE acc_t merge(acc_t a, acc_t b)
{
    const bool b_wins = (b.key BEATS a.key) | ((b.key == a.key) & (b.ordinal < a.ordinal));
    return (acc_t){b_wins ? b.key : a.key, b_wins ? b.ordinal : a.ordinal};
}

// Ordinals rise along any run of the input. Partial results have no such order.
#ifndef READS_PARTIALS
#define ORDINALS_RISE
#define merge_next merge_later
INLINE acc_t merge_later(acc_t a, acc_t b)
{
    const bool b_wins = b.key BEATS a.key;
    return (acc_t){b_wins ? b.key : a.key, b_wins ? b.ordinal : a.ordinal};
}
#endif
