// What the kernels of the radix selection share. It finds the keys of a result's two neighbours a
// digit at a time, the highest first, and moves no element.
//
// In each pass, one launch counts the digits of the keys that start as a neighbour's does. The next
// finds the digit in which that neighbour's rank falls.
//
// DIGITS                  the most values of a digit
// p.shift, p.digit_bits   the bits below this pass's digit, and those in it
// `tables` has a table_t for each result, which starts as zeros.

#include "quantile/common.cl"

// The counts of the upper neighbour follow those of the lower. While the two start alike, the lower
// one's serve both.
#define NAN_SLOT (2 * DIGITS)
#define SLOTS (NAN_SLOT + 2)

typedef struct {
    ulong keys[2];  // the digits that are known
    uint below[2];  // how many keys start with less
    uint counts[SLOTS];
} table_t;

INLINE global table_t *table_of(context_t c, index_t result)
{
    return (global table_t *)c.tables + result;
}
