// How a group decides to go over its work again, at another scale. It must decide as one if that
// work has a barrier or a shuffle.
//
// SCALED  defined if a sum of squares may leave the range of its type

#include "generated.cl"

#ifdef SCALED
#define MAY_RESCALE true
#else
#define MAY_RESCALE false
#endif

// Call it once, before the first vote.
INLINE void open_ballot(local int *ballot)
{
    if (MAY_RESCALE && get_local_id(0) == 0) *ballot = 0;
}

// The whole group must call it. After a yes, its stores so far come before any that follow.
INLINE bool any_in_group(local int *ballot, bool mine)
{
    if (!MAY_RESCALE || GROUP_SIZE == 1) return mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (mine) atomic_or(ballot, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!*ballot) return false;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    open_ballot(ballot);
    return true;
}
