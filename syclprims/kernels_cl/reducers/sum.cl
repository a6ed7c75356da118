// Sums. Integers come in an unsigned type, which wraps as NumPy's do, or in one that can't
// overflow.

#include "reducers/numbers.cl"

typedef value_t acc_t;
#ifdef REAL_T
#define COMPENSATED
#endif

INLINE acc_t identity(void) { return 0; }
INLINE acc_t lift(value_t value, index_t ordinal) { return value; }
INLINE acc_t merge(acc_t a, acc_t b) { return a + b; }
