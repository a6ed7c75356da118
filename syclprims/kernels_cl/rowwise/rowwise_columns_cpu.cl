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

INLINE position_t find_block(const params_t *p, index_t item)
{
    const index_t rest = quotient(item, p->inner), outer = quotient(rest, p->blocks);
    const index_t first = (rest - outer * p->blocks.value) * WIDTH;
    const index_t other = item + (outer - rest) * p->inner.value;
    return advance(locate(origin(), p->others, RANK(p->others), other), inner_stride(p->lanes),
                   min(first, p->lanes.extent.value - WIDTH));
}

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

#define EACH_TOTAL(k, j, pass) EACH_REGISTER(k) EACH_TERM(j, pass)

INLINE void make_pass(int pass, context_t c, const params_t *p, position_t block,
                      local real_t *held, stats_t *stats)
{
    running_t totals[REGISTERS][LAST_TERMS];
    real_t terms[REGISTERS][LAST_TERMS];
    EACH_TOTAL(k, j, pass) totals[k][j] = no_terms(pass);
    SCALAR_LOOP for (index_t first = 0;; first += BLOCK) {
        EACH_TOTAL(k, j, pass) terms[k][j] = neutral(pass);
        SCALAR_LOOP for (index_t step = first; step < min(first + BLOCK, p->length); step++) {
            const position_t at = locate(block, p->along, RANK(p->along), step);
            EACH_REGISTER(k) {
                prefetch_for_later(pass, c, first_row(p, at, k), p->ahead);
                local real_t *slot = own_slot(held, step, k);
                const step_t own = visit(pass, c, own_row(p, at, k), slot, stats[k]);
                EACH_TERM(j, pass) terms[k][j] = combine(pass, terms[k][j], own.terms[j]);
            }
        }
        if (first + BLOCK >= p->length) break; // the last block needs no compensation
        EACH_TOTAL(k, j, pass) totals[k][j] = add_terms(pass, totals[k][j], terms[k][j]);
    }
    EACH_TOTAL(k, j, pass) {
        const real_t total = combine(pass, totals[k][j].value, terms[k][j]);
        stats[k].of[pass + j] = settle(pass + j, c, total, stats[k]);
    }
}

// Returns whether a row of this lane is out of range. A branch for that would slow the loops down,
// so such a row is stored as it is. If it `mends`, a constant, it stores only those, rescaled.
// Where two groups overlap, each mends after its own store, so the last store is right.
INLINE bool map_blocks(context_t c, const params_t *p, local real_t *held, bool mends)
{
    const index_t end = min(((index_t)get_group_id(0) + 1) * p->chunk, p->items);
    int any_out_of_range = false;
    for (index_t item = get_group_id(0) * p->chunk; item < end; item++) {
        const position_t block = find_block(p, item);
        stats_t stats[REGISTERS];
        bool is_rescaled[REGISTERS];
        EACH_REGISTER(k) stats[k] = first_stats(c, load(c, own_row(p, block, k)));
        ROLLED for (int attempt = 0; attempt <= mends; attempt++) {
            if (attempt) EACH_REGISTER(k) is_rescaled[k] = rescale(c, &stats[k]);
            EACH_PASS(pass) make_pass(pass, c, p, block, held, stats);
        }
        if (!mends) EACH_REGISTER(k) any_out_of_range |= is_out_of_range(c, stats[k]);
        SCALAR_LOOP for (index_t step = 0; step < p->length; step++) {
            const position_t at = locate(block, p->along, RANK(p->along), step);
            EACH_REGISTER(k) {
                prefetch_for_later(PASSES, c, first_row(p, at, k), p->ahead);
                if (!mends || is_rescaled[k])
                    map_element(c, own_row(p, at, k), own_slot(held, step, k), stats[k]);
            }
        }
    }
    return any_out_of_range;
}

KERNEL rowwise_columns_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local real_t held[HELD_LENGTH];
    local int ballot;
    open_ballot(&ballot);
    if (any_in_group(&ballot, map_blocks(c, &p, held, false))) map_blocks(c, &p, held, true);
}
