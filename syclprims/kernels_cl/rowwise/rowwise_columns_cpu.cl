// A softmax, a norm or the like on a CPU, along an outer axis or a very short one.
//
// A group's work-items are SIMD lanes, and each has whole rows of its own, so they share nothing.
// Along axis 0 of 100 x 5,000 floats, a group of 8 takes 32 columns at a time: two cache lines of
// each of the 100 steps, in four registers.
//
// REGISTERS    rows that a lane works on at once
// p.lanes      the axis on which neighbouring lanes have neighbouring rows
// p.others     the other axes from row to row
// p.inner      the steps of `others` that come before the next block of `lanes`
// p.blocks     blocks of rows along `lanes`. The last steps back to overlap the one before
// p.items, p.chunk   blocks in all, and for each group
// p.along, p.length  the nest along a row, and its steps
// p.ahead      how far ahead to prefetch the source
// passes.cl and held_cpu.cl describe the functors and the other parameters.

#include "rowwise/held_cpu.cl"

#define WIDTH (REGISTERS * GROUP_SIZE)
#define EACH_REGISTER(k) UNROLLED for (int k = 0; k < REGISTERS; k++)

// Of register `k`.
INLINE position_t first_row(const params_t *p, position_t block, int k)
{
    return advance(block, inner_stride(p->lanes), k * GROUP_SIZE);
}

INLINE position_t own_row(const params_t *p, position_t block, int k)
{
    return advance(first_row(p, block, k), inner_stride(p->lanes), get_local_id(0));
}

INLINE local real_t *own_slot(local real_t *held, index_t step, int k)
{
    return held + HOLDS * (step * WIDTH + k * GROUP_SIZE + get_local_id(0));
}

INLINE void make_pass(int pass, context_t c, const params_t *p, position_t block,
                      local real_t *held, stats_t *stats)
{
    running_t totals[REGISTERS];
    EACH_REGISTER(k) totals[k] = no_terms(pass);
    SCALAR_LOOP for (index_t first = 0; first < p->length; first += BLOCK) {
        real_t terms[REGISTERS];
        EACH_REGISTER(k) terms[k] = neutral(pass);
        SCALAR_LOOP for (index_t step = first; step < min(first + BLOCK, p->length); step++) {
            const position_t at = locate(block, p->along, RANK(p->along), step);
            EACH_REGISTER(k) {
                prefetch_for_later(pass, c, first_row(p, at, k), p->ahead);
                local real_t *slot = own_slot(held, step, k);
                const real_t term = visit(pass, c, own_row(p, at, k), slot, stats[k]);
                terms[k] = combine(pass, terms[k], term);
            }
        }
        EACH_REGISTER(k) totals[k] = add_terms(pass, totals[k], terms[k]);
    }
    EACH_REGISTER(k) stats[k].of[pass] = settle(pass, c, totals[k].value, stats[k]);
}

KERNEL rowwise_columns_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local real_t held[HELD_LENGTH];
    const index_t end = min(((index_t)get_group_id(0) + 1) * p.chunk, p.items);

    for (index_t item = get_group_id(0) * p.chunk; item < end; item++) {
        const index_t rest = quotient(item, p.inner), outer = quotient(rest, p.blocks);
        const index_t first = (rest - outer * p.blocks.value) * WIDTH;
        const index_t other = item + (outer - rest) * p.inner.value;
        const position_t block = advance(locate(origin(), p.others, RANK(p.others), other),
                                         inner_stride(p.lanes),
                                         min(first, p.lanes.extent.value - WIDTH));
        stats_t stats[REGISTERS];
        EACH_REGISTER(k) stats[k] = first_stats(c, load(c, own_row(&p, block, k)));
        EACH_PASS(pass) make_pass(pass, c, &p, block, held, stats);
        SCALAR_LOOP for (index_t step = 0; step < p.length; step++) {
            const position_t at = locate(block, p.along, RANK(p.along), step);
            EACH_REGISTER(k) {
                prefetch_for_later(PASSES, c, first_row(&p, at, k), p.ahead);
                map_element(c, own_row(&p, at, k), own_slot(held, step, k), stats[k]);
            }
        }
    }
}
