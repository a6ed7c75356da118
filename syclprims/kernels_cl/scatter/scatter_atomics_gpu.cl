// A scatter of single elements or short rows on a GPU, by integer atomics. Each work-item takes
// updates from all over the array, and a few groups stay resident until all are done.
//
// Atomics on one address take turns, so a group first gathers what it can in a cache in local
// memory. The first address to ask for a line of the cache keeps it, and a frequent one is likely
// to ask early. Other addresses go straight to global memory.
//
// CACHE_LINES  a power of two
// UNROLL       updates in flight
// p.axes, p.updates  the nest over the updates, and its steps. Its counter `entry` numbers the
//                    entries
// p.row_slots        from one row's slots to the next's
// common.cl and limbs.cl describe the functors and the other parameters.

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

#include "scatter/limbs.cl"

#define ADDS (METHOD == INTEGER_SUM || METHOD == FLOAT_SUM)
#define FREE (~0u)

// Few GPUs have 64-bit atomics in local memory, so a sum is two halves.
typedef struct {
    uint owner[CACHE_LINES], low[CACHE_LINES], high[CACHE_LINES];
} cache_t;

INLINE bool is_sum(const params_t *p, uint address)
{
    return ADDS || (SIZE_LIMBS && address < p->slots);
}

INLINE void to_memory(context_t c, const params_t *p, uint address, ulong bits)
{
    global uint *low = (global uint *)(c.limbs + address);
    if (!is_sum(p, address)) atomic_max(low, (uint)bits);
    else if (sizeof(limbs_t) == sizeof(uint)) atomic_add(low, (uint)bits);
    else atom_add((global ulong *)low, bits);
}

INLINE void accumulate(context_t c, const params_t *p, local cache_t *cache, uint address,
                       ulong bits)
{
    if (!bits) return;
    const uint line = (address + address / CACHE_LINES) % CACHE_LINES; // so limbs don't collide
    const uint owner = atomic_cmpxchg(cache->owner + line, FREE, address);
    if (owner != FREE && owner != address) {
        to_memory(c, p, address, bits);
    } else if (is_sum(p, address)) {
        const uint low = bits, before = atomic_add(cache->low + line, low);
        const uint high = (bits >> 32) + (before + low < before);
        if (high && sizeof(limbs_t) > sizeof(uint)) atomic_add(cache->high + line, high);
    } else {
        atomic_max(cache->low + line, (uint)bits);
    }
}

KERNEL scatter_atomics_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const in_use_t limbs = limbs_of(c, &p);
    local cache_t cache;
    ROLLED for (int line = get_local_id(0); line < CACHE_LINES; line += GROUP_SIZE)
        cache.owner[line] = FREE, cache.low[line] = cache.high[line] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH_GROUP(tile, (p.updates + UNROLL * GROUP_SIZE - 1) / (UNROLL * GROUP_SIZE)) {
        const index_t first = tile * UNROLL * GROUP_SIZE + get_local_id(0);
        position_t at[UNROLL];
        inputs_t in[UNROLL];
        acc_t updates[UNROLL];
        UNROLLED for (int n = 0; n < UNROLL; n++) {
            const index_t step = min(first + n * GROUP_SIZE, p.updates - 1);
            at[n] = locate_inner(origin(), p.axes, RANK(p.axes), step);
            in[n] = load(c, at[n]);
            updates[n] = update_at(c, at[n]);
        }
        UNROLLED for (int n = 0; n < UNROLL; n++) {
            const entry_t row = find_row(c, in[n]);
            if (!row.found || first + n * GROUP_SIZE >= p.updates) continue;
            const uint slot = at[n].of[AT_slot] + row.offset * p.row_slots;
            const uint first_value = SIZE_LIMBS * p.slots + slot;
            if (SIZE_LIMBS) accumulate(c, &p, &cache, slot, 1);
#if METHOD == FLOAT_SUM
            UNROLLED for (int k = 0; k < TERMS; k++) {
                const term_t term = term_of(&p, limbs, updates[n], k);
                accumulate(c, &p, &cache, first_value + term.limb * p.slots, term.bits);
            }
#elif METHOD == GREATEST
            accumulate(c, &p, &cache, first_value, key_of(updates[n]));
#elif METHOD == LATEST
            accumulate(c, &p, &cache, first_value, at[n].of[AT_entry] + 1);
#else
            accumulate(c, &p, &cache, first_value, updates[n]);
#endif
        }
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED for (int line = get_local_id(0); line < CACHE_LINES; line += GROUP_SIZE) {
        const ulong bits = upsample(cache.high[line], cache.low[line]);
        if (bits) to_memory(c, &p, cache.owner[line], bits);
    }
}
