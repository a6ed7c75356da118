// Products. Integers come in an unsigned type, which wraps as NumPy's do.

#include "reducers/numbers.cl"

#define MULTIPLIES

typedef value_t acc_t;

INLINE acc_t identity(void) { return from_real(1); }
INLINE acc_t lift(value_t value, index_t ordinal) { return value; }
INLINE acc_t merge(acc_t a, acc_t b) { return times(a, b); }
