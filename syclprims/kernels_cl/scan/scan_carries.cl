// The second launch of a split scan. One group turns the totals of one row's splits into the
// carries into them: totals 5, 2, 4 become 0, 5, 7. All its work-items load and store, and one
// adds, as the order of the additions matters.
//
// HELD_SPLITS  those in local memory at one time
// p.splits     in each row
// common.cl describes the other parameters.

#include "scan/common.cl"

#define EACH_OWN(n, count) ROLLED for (int n = get_local_id(0); n < count; n += GROUP_SIZE)

KERNEL scan_carries(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local carry_t carries[HELD_SPLITS];
    FOR_EACH_GROUP(row, p.row_count) {
        carry_t carry = no_carry();
        ROLLED for (index_t first = 0; first < p.splits; first += HELD_SPLITS) {
            const int count = min(p.splits - first, (index_t)HELD_SPLITS);
            EACH_OWN(n, count) carries[n].high = carry_into(c, &p, row, first + n)->high;
            barrier(CLK_LOCAL_MEM_FENCE);
            _Pragma("unroll 8")
            for (int n = 0; n < (get_local_id(0) ? 0 : count); n++) {
                const acc_t total = carries[n].high;
                carries[n] = carry;
                carry = carry_on(carry, total);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            EACH_OWN(n, count) *carry_into(c, &p, row, first + n) = carries[n];
        }
    }
}
