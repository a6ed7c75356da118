// Reduces accumulators across the work-items that share an output. The order of the merges is
// fixed, so every run gives the same bits.

#include "reduce/scales.cl"
#include "reduce/shuffles.cl"

// For `shared`. Moved a member at a time, accumulators of 16 bytes would queue for the same banks.
#define WIDELY_ALIGNED __attribute__((aligned(__alignof__(acc_t) > 16 ? __alignof__(acc_t) : 16)))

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

typedef struct {
    int ballot;
    ushort of[GROUP_SIZE];
} shared_scales_t;

// Whether any output of the group is out of range. If so, each work-item gets the `scales` of the
// `count` results that its `owner` holds. The whole group must call it.
INLINE bool must_rescale(local shared_scales_t *shared, const acc_t *accs, int count, int owner,
                         int *scales)
{
    int own = UNSCALED;
    UNROLLED for (int k = 0; k < count; k++) own |= scale_for(accs[k]) << k * SCALE_BITS;
    if (!any_in_group(&shared->ballot, own && get_local_id(0) == owner)) return false;
    shared->of[get_local_id(0)] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    *scales = shared->of[owner];
    barrier(CLK_LOCAL_MEM_FENCE);
    return true;
}
