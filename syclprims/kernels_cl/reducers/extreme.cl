// The greatest or least value, or NaN if there is one. On 0 and 1 these are `any` and `all`.
//
// BEATS  > or <
// WORST  the value that loses to every other

#include "reducers/numbers.cl"

typedef value_t acc_t;

INLINE acc_t identity(void) { return WORST; }
INLINE acc_t lift(value_t value, index_t ordinal) { return value; }

INLINE acc_t merge(acc_t a, acc_t b)
{
    const acc_t better = a BEATS b ? a : b; // b, if either is NaN
    return a != a ? a : better;
}
