// Several reductions of real numbers at once, such as the three components of a force. Each is one
// member of the accumulator, and all members have one size. An argmax is two: the greatest of some
// keys, and the first place that has it.
//
// EACH_PART(DO)  calls DO(type, member, neutral value, operation) for each. An operation is one of
//                the macros below, which give a member of the merge of `a` and `b`

#include "include/base.cl"

#define FLOAT_SUM(member) (a.member + b.member)
#define SUM(member) (a.member + b.member)
#define PRODUCT(member) (a.member * b.member)
#define GREATEST(member) (a.member != a.member || a.member > b.member ? a.member : b.member)
#define LEAST(member) (a.member != a.member || a.member < b.member ? a.member : b.member)
// Places are unsigned. That of a lesser key becomes the greatest, with no branch.
#define PLACE(member)                                    \
    min(a.member | -(a.member##_key < b.member##_key),   \
        b.member | -(b.member##_key < a.member##_key))

#define DECLARE(type, member, neutral, operation) type member;
typedef struct {
    EACH_PART(DECLARE)
} acc_t;

#define NEUTRAL(type, member, neutral, operation) neutral,
INLINE acc_t identity(void) { return (acc_t){EACH_PART(NEUTRAL)}; }

#define MERGED(type, member, neutral, operation) operation(member),
INLINE acc_t merge(acc_t a, acc_t b) { return (acc_t){EACH_PART(MERGED)}; }

// Only the float sums are compensated.
#define OWN_TOTAL
typedef struct {
    acc_t value, excess;
} total_t;

#define ADD_FLOAT_SUM(type, member) \
    KAHAN_ADD(type, total.value.member, total.excess.member, block.member);
#define ADD_SUM(type, member) total.value.member = merged.member;
#define ADD_PRODUCT ADD_SUM
#define ADD_GREATEST ADD_SUM
#define ADD_LEAST ADD_SUM
#define ADD_PLACE ADD_SUM
#define ADD(type, member, neutral, operation) ADD_##operation(type, member)

INLINE total_t add_block(total_t total, acc_t block)
{
    const acc_t merged = merge(total.value, block);
    EACH_PART(ADD)
    return total;
}
