// Ends a pass of the radix selection. One group takes one result, and each work-item a stretch of
// the digits. The one in whose stretch a neighbour's rank falls adds that digit to its key. The
// last pass stores the result.
//
// p.is_last
// select.cl describes the other parameters.

#include "quantile/select.cl"

typedef uint word_t;
#include "include/group_scan.cl"

#define STRETCH (DIGITS / GROUP_SIZE)
#define BOTH_FENCES (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

KERNEL select_digits(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local word_t shared[SCAN_WORDS];
    const int first = get_local_id(0) * STRETCH;
    FOR_EACH_GROUP(number, p.results) {
        const result_t result = find_result(&p, number);
        global table_t *table = table_of(c, number);
        const bool are_apart = table->keys[0] != table->keys[1];
        ROLLED for (int side = 0; side < 2; side++) {
            global const uint *counts = table->counts + (side && are_apart ? DIGITS : 0) + first;
            const uint rank = rank_of(c, &p, result, side), earlier = table->below[side];
            uint own = 0;
            for (int k = 0; k < STRETCH; k++) own += counts[k];
            SHARED_BARRIER(BOTH_FENCES);
            uint below = earlier + sum_before(shared, own);
            if (below <= rank && rank - below < own) {
                int k = 0;
                for (; below + counts[k] <= rank; k++) below += counts[k];
                table->keys[side] = table->keys[side] << p.digit_bits | (first + k);
                table->below[side] = below;
            }
        }
        SHARED_BARRIER(BOTH_FENCES);
        for (int k = first; k < first + STRETCH; k++)
            table->counts[k] = table->counts[DIGITS + k] = 0;
        if (first > 0) continue;
        if (p.is_last)
            store_result(c, result, bits_of(table->keys[0]), bits_of(table->keys[1]),
                         table->counts[NAN_SLOT]);
        table->counts[NAN_SLOT] = 0;
    }
}
