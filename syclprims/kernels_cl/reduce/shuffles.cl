// Swaps accumulators between the work-items whose numbers differ by the bits of `mask`.

#include "include/totals.cl"

#ifdef SUB_GROUP_SIZE
INLINE acc_t shuffle_xor(acc_t acc, uint mask)
{
    union {
        acc_t acc;
        uint four[(sizeof(acc_t) + 3) / 4];
        ulong eight[sizeof(acc_t) / 8 + 1];
    } bits;
    bits.acc = acc;
    // Intel's compiler keeps a vector of doubles in private memory if it is read as uints.
    if (__alignof__(acc_t) >= 16) {
        UNROLLED for (int k = 0; k < sizeof(acc_t) / 8; k++)
            bits.eight[k] = intel_sub_group_shuffle_xor(bits.eight[k], mask);
    } else {
        UNROLLED for (int k = 0; k < (sizeof(acc_t) + 3) / 4; k++)
            bits.four[k] = intel_sub_group_shuffle_xor(bits.four[k], mask);
    }
    return bits.acc;
}
#endif

// For a group that is one sub-group. Without sub-groups, it goes through `shared`.
INLINE acc_t exchange(local acc_t *shared, acc_t acc, uint mask)
{
#ifdef SUB_GROUP_SIZE
    return shuffle_xor(acc, mask);
#else
    shared[get_local_id(0)] = acc;
    barrier(CLK_LOCAL_MEM_FENCE);
    acc = shared[get_local_id(0) ^ mask];
    barrier(CLK_LOCAL_MEM_FENCE);
    return acc;
#endif
}
