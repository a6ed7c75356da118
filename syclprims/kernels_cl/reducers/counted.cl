// Another reducer, together with the number of values that it has taken. That reducer comes first,
// with `acc_t`, `identity` and `merge` renamed to start with `inner_`.
//
// COUNT_T  the type of the number

typedef struct {
    inner_acc_t inner;
    COUNT_T count;
} acc_t;

INLINE acc_t identity(void) { return (acc_t){inner_identity(), 0}; }

INLINE acc_t lift_if(bool counts, inner_acc_t inner)
{
    return (acc_t){counts ? inner : inner_identity(), counts};
}

INLINE acc_t merge(acc_t a, acc_t b)
{
    return (acc_t){inner_merge(a.inner, b.inner), a.count + b.count};
}

#ifdef COMPENSATED
#define OWN_TOTAL
typedef struct {
    acc_t value;
    inner_acc_t excess;
} total_t;

INLINE total_t add_block(total_t total, acc_t block)
{
    KAHAN_ADD(inner_acc_t, total.value.inner, total.excess, block.inner);
    total.value.count += block.count;
    return total;
}
#endif
