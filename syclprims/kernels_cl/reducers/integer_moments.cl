// The variance of integers, from their sum and that of their squares. Both are exact, so nothing
// cancels, and a value costs a few integer instructions.
//
// SUM_T     an unsigned type in which neither sum can overflow
// HALVES    2 if the squares have 64 bits, as their halves are then added apart. Otherwise 1
// RESULT_T  a float type

#include "reducers/numbers.cl"

typedef struct {
    SUM_T sum, squares[HALVES];
} acc_t;

#define EACH_HALF(k) UNROLLED for (int k = 0; k < HALVES; k++)

INLINE acc_t identity(void) { return (acc_t){0}; }

INLINE acc_t lift(value_t value, index_t ordinal)
{
    const ulong square = (SUM_T)value * (SUM_T)value;
    acc_t acc = {(SUM_T)value};
    EACH_HALF(k) acc.squares[k] = (uint)(square >> 32 * k);
    return acc;
}

INLINE acc_t merge(acc_t a, acc_t b)
{
    a.sum += b.sum;
    EACH_HALF(k) a.squares[k] += b.squares[k];
    return a;
}

// (steps * squares - sum * sum) / (steps * count). The dividend may take 128 bits.
INLINE RESULT_T variance(acc_t acc, RESULT_T count, ulong steps)
{
    const ulong sum = abs(__builtin_astype(acc.sum, value_t));
    const ulong upper = HALVES == 2 ? acc.squares[HALVES - 1] : 0;
    const ulong low = acc.squares[0] + (upper << 32), high = (upper >> 32) + (low < acc.squares[0]);
    RESULT_T dividend = steps * low - sum * sum;
    if (sizeof(SUM_T) == 8) {
        const ulong borrow = steps * low < sum * sum;
        const ulong top = mul_hi(steps, low) + steps * high - mul_hi(sum, sum) - borrow;
        dividend += top * (RESULT_T)0x1p64f;
    }
    return dividend / (steps * count);
}
