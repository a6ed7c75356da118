// The launch before scatter_atomics_gpu.cl. One work-item zeroes one slot of each plane in use.
//
// planes.cl describes the parameters.

#include "scatter/planes.cl"

KERNEL scatter_clear(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const in_use_t planes = planes_of(c, &p);
    FOR_EACH_ITEM(slot, p.slots)
        ROLLED for (int plane = -SIZE_PLANES; plane < planes.count; plane++)
            *value_at(c, &p, plane, slot) = 0;
}
