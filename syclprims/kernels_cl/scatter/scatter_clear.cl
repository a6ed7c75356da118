// The launch before scatter_atomics_gpu.cl. One work-item zeroes one slot of each limb in use.
//
// limbs.cl describes the parameters.

#include "scatter/limbs.cl"

KERNEL scatter_clear(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const in_use_t limbs = limbs_of(c, &p);
    FOR_EACH_ITEM(slot, p.slots)
        ROLLED for (int limb = -SIZE_LIMBS; limb < limbs.count; limb++)
            *value_at(c, &p, limb, slot) = 0;
}
