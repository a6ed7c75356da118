// The second launch of a split scan. One group turns the totals of one row's splits into the
// carries into them: totals 5, 2, 4 become 0, 5, 7. All its work-items load and store, and one
// adds, as the order of the additions matters.
//
// MOST_SPLITS
// p.splits  in each row
// common.cl describes the other parameters.

#include "scan/common.cl"

#define EACH_OWN_SPLIT(split) \
    ROLLED for (index_t split = get_local_id(0); split < p.splits; split += GROUP_SIZE)

KERNEL scan_carries(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local carry_t carries[MOST_SPLITS];
    FOR_EACH_GROUP(row, p.row_count) {
        EACH_OWN_SPLIT(split) carries[split].high = carry_into(c, &p, row, split)->high;
        barrier(CLK_LOCAL_MEM_FENCE);
        carry_t carry = no_carry();
        for (index_t split = 0; get_local_id(0) == 0 && split < p.splits; split++) {
            const acc_t total = carries[split].high;
            carries[split] = carry;
            carry = carry_on(carry, total);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_OWN_SPLIT(split) *carry_into(c, &p, row, split) = carries[split];
    }
}
