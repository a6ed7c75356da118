// The sum of the squared magnitudes of floats.

#include "reducers/squaring.cl"

typedef real_t acc_t;

INLINE acc_t identity(void) { return EXACT_ZERO; }
INLINE acc_t merge(acc_t a, acc_t b) { return a + b; }

INLINE acc_t lift(value_t value, index_t ordinal)
{
    acc_t sum = identity();
    EACH_PART(k) sum += signed_product(part_of(value, k), part_of(value, k));
    return sum;
}

#define OWN_TOTAL
typedef struct {
    acc_t value;
    real_t excess;
} total_t;

INLINE total_t add_block(total_t total, acc_t block)
{
    total.value = add_squares(total.value, &total.excess, block);
    return total;
}

INLINE real_t squares_of(acc_t acc) { return acc; }
INLINE acc_t rescaled(acc_t acc, real_t factor) { return acc * factor * factor; }
