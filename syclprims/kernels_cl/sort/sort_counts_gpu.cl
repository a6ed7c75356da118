// Counts the digits for a pass of the radix sort on a GPU. One group takes one part, and has a
// work-item for each digit. `counts` goes by row, then by digit, and then by part.
//
// HELD  keys that a work-item has in flight
// radix.cl describes the parameters.

#include "sort/radix.cl"

KERNEL sort_counts_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local uint counts[GROUP_SIZE];
    const int item = get_local_id(0);
    FOR_EACH_GROUP(task, p.tasks) {
        counts[item] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        const part_t part = find_part(&p, task);
        const index_t start = part.start, end = part.end;
        ROLLED for (index_t first = start + item; first < end; first += HELD * GROUP_SIZE) {
            keys_t keys[HELD];
            LOAD_KEYS(keys, min(first + n * GROUP_SIZE, end - 1))
            UNROLLED for (int n = 0; n < HELD; n++)
                if (first + n * GROUP_SIZE < end) atomic_inc(counts + digit_of(&p, keys[n]));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        c.counts[(part.row * GROUP_SIZE + item) * p.parts.value + part.number] = counts[item];
    }
}
