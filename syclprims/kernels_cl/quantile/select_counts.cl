// Counts the digits for a pass of the radix selection. One group takes one part of a row for one
// result, and adds its counts to that result's table.
//
// On a CPU a group is one work-item. It finds the slots of a block of keys as vectors, and skips a
// block that has nothing to count, as most have after the first pass or two.
//
// HELD   keys that a work-item takes at once
// p.along, p.parts, p.part_steps, p.tasks   the axis along a row; its parts; and parts in all
// select.cl describes the other parameters.

#include "quantile/select.cl"

// Keys that don't count go to one of several spare slots, so that no increment waits for the last.
#define SPARE_SLOTS 16

INLINE int slot_of(const params_t *p, source_t key, source_t lower, source_t upper, int spare)
{
    const int digit = key >> (source_t)p->shift & (((source_t)1 << (source_t)p->digit_bits) - 1);
    const source_t start = key >> (source_t)p->shift >> (source_t)p->digit_bits;
    const int slot = start == lower ? digit : start == upper ? DIGITS + digit : SLOTS + spare;
    return is_nan_key(key) ? NAN_SLOT : slot;
}

INLINE void count_block(context_t c, const params_t *p, position_t row, index_t first, int count,
                        source_t lower, source_t upper, local uint *counts)
{
    int slots[HELD];
#if GROUP_SIZE == 1
    int any_counts = 0;
    VECTOR_LOOP for (int n = 0; n < count; n++) {
        const source_t key =
            key_of(load(c, advance(row, inner_stride(p->along), first + n)).source);
        slots[n] = slot_of(p, key, lower, upper, n % SPARE_SLOTS);
        any_counts |= slots[n] < SLOTS;
    }
    if (any_counts) for (int n = 0; n < count; n++) counts[slots[n]]++;
#else
    UNROLLED for (int n = 0; n < HELD; n++) {
        const int own = n * GROUP_SIZE + get_local_id(0);
        const position_t at = advance(row, inner_stride(p->along), first + min(own, count - 1));
        const int slot = slot_of(p, key_of(load(c, at).source), lower, upper, 0);
        slots[n] = own < count ? slot : SLOTS;
    }
    UNROLLED for (int n = 0; n < HELD; n++) if (slots[n] < SLOTS) atomic_inc(counts + slots[n]);
#endif
}

#define BLOCK (HELD * GROUP_SIZE)
#define EACH_OWN(slot, count) for (int slot = get_local_id(0); slot < count; slot += GROUP_SIZE)

KERNEL select_counts(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local uint counts[SLOTS + SPARE_SLOTS];
    FOR_EACH_GROUP(task, p.tasks) {
        const index_t number = quotient(task, p.parts);
        const position_t row = find_result(&p, number).at;
        global table_t *table = table_of(c, number);
        const source_t lower = table->keys[0], upper = table->keys[1];
        EACH_OWN(slot, SLOTS + SPARE_SLOTS) counts[slot] = 0;
        SHARED_BARRIER(CLK_LOCAL_MEM_FENCE);

        index_t first = (task - number * p.parts.value) * p.part_steps;
        const index_t end = min(first + p.part_steps, p.length);
        ROLLED for (; first + BLOCK <= end; first += BLOCK)
            count_block(c, &p, row, first, BLOCK, lower, upper, counts);
        if (first < end) count_block(c, &p, row, first, end - first, lower, upper, counts);
        SHARED_BARRIER(CLK_LOCAL_MEM_FENCE);
        EACH_OWN(slot, SLOTS) if (counts[slot]) atomic_add(table->counts + slot, counts[slot]);
        SHARED_BARRIER(CLK_LOCAL_MEM_FENCE);
    }
}
