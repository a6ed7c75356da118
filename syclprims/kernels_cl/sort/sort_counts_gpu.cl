// Counts the digits for a pass of the radix sort on a GPU. One group takes one part, and has a
// work-item for each digit. `counts` gets a row of parts for each digit.
//
// HELD  keys that a work-item has in flight
// common.cl describes the parameters.

#include "sort/common.cl"

KERNEL sort_counts_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local uint counts[GROUP_SIZE];
    const int item = get_local_id(0);
    FOR_EACH_GROUP(part, p.parts) {
        counts[item] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        const index_t start = part * p.part_entries, end = min(start + p.part_entries, p.entries);
        ROLLED for (index_t first = start + item; first < end; first += HELD * GROUP_SIZE) {
            word_t keys[HELD];
            LOAD_KEYS(keys, min(first + n * GROUP_SIZE, end - 1))
            UNROLLED for (int n = 0; n < HELD; n++)
                if (first + n * GROUP_SIZE < end) atomic_inc(counts + digit_of(&p, keys[n]));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        c.counts[item * p.parts + part] = counts[item];
    }
}
