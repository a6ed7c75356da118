// The start of a ReductionKernel's own reducer. Its merge() and identity() are generated.
//
// ACC_T, ACC_BYTES  the user's reduce_type, and the size that the plan assumes for it
// COMPENSATED       defined if reduce_expr is a sum of floats

typedef ACC_T acc_t;
_Static_assert(sizeof(acc_t) == ACC_BYTES, "reduce_type must have C's usual layout");

#ifdef COMPENSATED
INLINE acc_t merge(acc_t a, acc_t b) { return a + b; }
#endif
