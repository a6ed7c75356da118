// Reduces accumulators across the work-items that share an output. The order of the merges is
// fixed, so every run gives the same bits.

#include "reduce/shuffles.cl"

// A tree reduction in local memory. `threads` work-items share an output, they sit `pitch` apart,
// and this one is number `thread`. Each holds `count` accumulators, a constant. It stops when at
// most `until` threads hold a result, and returns how many do. The whole group must call it.
INLINE int reduce_in_local(local acc_t *shared, acc_t *accs, int count, int thread, int threads,
                           int pitch, int until)
{
    if (threads <= until) return threads;
    local acc_t *mine = shared + get_local_id(0);
    UNROLLED for (int k = 0; k < count; k++) mine[k * GROUP_SIZE] = accs[k];
    ROLLED while (threads > until) {
        const int staying = (threads + 1) / 2;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (thread + staying < threads)
            UNROLLED for (int k = 0; k < count; k++) {
                accs[k] = merge(accs[k], mine[k * GROUP_SIZE + staying * pitch]);
                mine[k * GROUP_SIZE] = accs[k];
            }
        threads = staying;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return threads;
}

// For a power of two of adjacent work-items. Thread 0 gets the result.
INLINE acc_t reduce_adjacent(local acc_t *shared, acc_t acc, int thread, int threads)
{
#ifdef SUB_GROUP_SIZE // the last levels are shuffles, which need no barrier
    const int left = reduce_in_local(shared, &acc, 1, thread, threads, 1, SUB_GROUP_SIZE);
    ROLLED for (int mask = left / 2; mask; mask /= 2) acc = merge(acc, shuffle_xor(acc, mask));
#else
    reduce_in_local(shared, &acc, 1, thread, threads, 1, 1);
#endif
    return acc;
}
