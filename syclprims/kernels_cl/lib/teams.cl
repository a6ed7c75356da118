// Folds the accumulators of a team of work-items within a group, always in the same order.

#include "lib/totals.cl"

// Halves the team through local memory until at most `until` members are left, and returns how
// many. Members sit `pitch` work-items apart, and each holds `count` accumulators, a constant.
// Every work-item of the group must call it.
INLINE int fold_team(local acc_t *shared, acc_t *accs, int count, int member, int members,
                     int pitch, int until)
{
    if (members <= until) return members;
    local acc_t *mine = shared + get_local_id(0);
    UNROLLED for (int k = 0; k < count; k++) mine[k * GROUP] = accs[k];
    ROLLED while (members > until) {
        const int staying = (members + 1) / 2;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member + staying < members)
            UNROLLED for (int k = 0; k < count; k++)
                mine[k * GROUP] = accs[k] = merge(accs[k], mine[k * GROUP + staying * pitch]);
        members = staying;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return members;
}

#ifdef SUB_GROUP
INLINE acc_t from_partner(acc_t acc, uint distance)
{
    union { acc_t acc; uint word[(sizeof(acc_t) + 3) / 4]; ulong pair[sizeof(acc_t) / 8 + 1]; } bits;
    bits.acc = acc;
    // Intel's compiler keeps a vector of doubles in memory if it is read as narrower words.
    if (__alignof__(acc_t) >= 16) {
        UNROLLED for (int k = 0; k < sizeof(acc_t) / 8; k++)
            bits.pair[k] = intel_sub_group_shuffle_xor(bits.pair[k], distance);
    } else {
        UNROLLED for (int k = 0; k < (sizeof(acc_t) + 3) / 4; k++)
            bits.word[k] = intel_sub_group_shuffle_xor(bits.word[k], distance);
    }
    return bits.acc;
}
#endif

// For a team of adjacent work-items whose size is a power of two. Member 0 gets the result.
INLINE acc_t fold_adjacent(local acc_t *shared, acc_t acc, int member, int members)
{
#ifdef SUB_GROUP // the last levels need neither memory nor barriers
    const int left = fold_team(shared, &acc, 1, member, members, 1, SUB_GROUP);
    ROLLED for (int distance = left / 2; distance; distance /= 2)
        acc = merge(acc, from_partner(acc, distance));
#else
    fold_team(shared, &acc, 1, member, members, 1, 1);
#endif
    return acc;
}
