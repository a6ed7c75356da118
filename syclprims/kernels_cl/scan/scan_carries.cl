// The second launch of a split scan. One work-item turns the totals of one row's splits into the
// carries into them: totals 5, 2, 4 become 0, 5, 7.
//
// p.splits  in each row
// common.cl describes the other parameters.

#include "scan/common.cl"

// Their loads overlap, while the additions can't.
#define BATCH 16

KERNEL scan_carries(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(row, p.row_count) {
        carry_t carry = no_carry();
        ROLLED for (index_t first = 0; first < p.splits; first += BATCH) {
            acc_t totals[BATCH];
            UNROLLED for (int k = 0; k < BATCH; k++)
                totals[k] = carry_into(c, &p, row, min(first + k, p.splits - 1))->high;
            UNROLLED for (int k = 0; k < BATCH; k++) {
                if (first + k < p.splits) *carry_into(c, &p, row, first + k) = carry;
                carry = carry_on(carry, totals[k]);
            }
        }
    }
}
