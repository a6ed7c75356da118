// The later of two values, with all its bits.
//
// ACC_T  their type

#include "include/base.cl"

typedef ACC_T acc_t;

INLINE acc_t identity(void) { return 0; }
INLINE acc_t merge(acc_t a, acc_t b) { return b; }
