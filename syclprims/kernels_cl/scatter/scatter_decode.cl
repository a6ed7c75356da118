// The launch after scatter_atomics_gpu.cl. One work-item writes one element of the target from its
// slots in the limbs.
//
// p.axes        the nest over the target
// p.entry_axes  the nest over the entries
// limbs.cl describes the other parameters.

#include "scatter/limbs.cl"

KERNEL scatter_decode(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const in_use_t limbs = limbs_of(c, &p);
    FOR_EACH_ITEM(slot, p.slots) {
        const position_t at = locate(origin(), p.axes, RANK(p.axes), slot);
        const ulong first = *value_at(c, &p, 0, slot);
#if METHOD == FLOAT_SUM
        const acc_t acc = total_at(c, &p, limbs, slot);
#elif METHOD == GREATEST
        const acc_t acc = value_of(first);
#elif METHOD == LATEST
        const position_t winner = locate(at, p.entry_axes, RANK(p.entry_axes), first - 1);
        const acc_t acc = first ? update_at(c, winner) : identity();
#else
        const acc_t acc = first;
#endif
#if METHOD == LATEST
        finish_element(c, at, acc, first != 0);
#else
        finish_element(c, at, acc, NEEDS_SIZE ? c.limbs[slot] : acc != identity());
#endif
    }
}
