// A reduction on a CPU whose innermost axis is reduced. A group streams the outputs of a strip.
// Then, past a single barrier, each lane folds the lanes' results for outputs of its own.
// One stream can't keep a core's memory busy, and four far apart are a third faster, so:
//
// TOGETHER  how many outputs are read at once, each from its own part of the strip
// STREAMS   from how many places each run is read at once, for when outputs are few
// STRIP     the most outputs in a strip
// SHORT     whether each output is one run, too short to need blocks

#include "lib/strips.cl"
#include "lib/planes.cl"
#include "lib/runs.cl"

typedef struct {
    bindings_t bindings;
    reduction_t r;
    strips_t strips;
} params_t;

#define EACH_OUTPUT(t) UNROLLED for (int t = 0; t < TOGETHER; t++)

// Folds block `index` of the `blocks` whole ones in a run.
INLINE acc_t block_of(context_t c, position_t run, position_t stride, index_t index, index_t blocks)
{
    const int share = UNROLL / STREAMS;
    acc_t block[UNROLL];
    UNROLLED for (int k = 0; k < UNROLL; k++) {
        const index_t vector = (k / share * blocks + index) * share + k % share;
        block[k] = element(c, moved(run, stride, vector * GROUP + get_local_id(0)));
    }
    return fold_run(block, UNROLL);
}

INLINE void add_blocks(context_t c, const position_t *runs, position_t stride, index_t blocks,
                       total_t *totals)
{
#if defined(ORDINALS_RISE) && STREAMS == 1
    // Only keys are compared on the way, and the winning block is read again for its ordinal.
    KEY_T best[TOGETHER];
    int winner[TOGETHER];
    EACH_OUTPUT(t) best[t] = WORST, winner[t] = 0;
    for (int index = 0; index < blocks; index++)
        EACH_OUTPUT(t) {
            const KEY_T key = block_of(c, runs[t], stride, index, blocks).key;
            winner[t] = key BEATS best[t] ? index : winner[t];
            best[t] = key BEATS best[t] ? key : best[t];
        }
    EACH_OUTPUT(t)
        totals[t] = add_block(totals[t], block_of(c, runs[t], stride, winner[t], blocks));
#else
    ROLLED for (index_t index = 0; index < blocks; index++)
        EACH_OUTPUT(t)
            totals[t] = add_block(totals[t], block_of(c, runs[t], stride, index, blocks));
#endif
}

INLINE void add_step(context_t c, const position_t *runs, position_t stride, index_t step,
                     acc_t *accs)
{
    EACH_OUTPUT(t) accs[t] = merge(accs[t], element(c, moved(runs[t], stride, step)));
}

INLINE void fold_steps(context_t c, const position_t *runs, position_t stride, index_t first,
                       index_t end, acc_t *accs)
{
    EACH_OUTPUT(t) accs[t] = identity();
    ACROSS_LANES(step, first, end, add_step(c, runs, stride, step, accs));
}

// This lane's share of one part of the outputs at `at`.
INLINE void fold_part(context_t c, const reduction_t *r, const position_t *at, index_t part,
                      acc_t *accs)
{
    const position_t stride = known_stride(r->reduced[0]);
#if SHORT
    fold_steps(c, at, stride, 0, r->steps, accs);
#else
    total_t totals[TOGETHER];
    EACH_OUTPUT(t) totals[t] = no_total();
    FOR_EACH_RUN(run, r->reduced, REDUCED, part * r->part_steps, part_end(r, part)) {
        position_t runs[TOGETHER];
        EACH_OUTPUT(t) runs[t] = moved(at[t], run.at, 1);
        const index_t blocks = run.length / (UNROLL * GROUP), done = blocks * UNROLL * GROUP;
        if (blocks) add_blocks(c, runs, stride, blocks, totals);
        if (done < run.length) {
            fold_steps(c, runs, stride, done, run.length, accs);
            EACH_OUTPUT(t) totals[t] = add_block(totals[t], accs[t]);
        }
    }
    EACH_OUTPUT(t) accs[t] = totals[t].value;
#endif
}

INLINE acc_t fold_lanes(local const PLANE_T *results, index_t output)
{
    acc_t lanes[GROUP];
    UNROLLED for (int k = 0; k < GROUP; k++)
        lanes[k] = read_acc(results, STRIP * GROUP, output * GROUP + k);
    return fold_pairwise(lanes, GROUP);
}

KERNEL reduce_rows_cpu(POINTERS const params_t p)
{
    BIND(c, p);
    local PLANE_T results[PLANES_OF(acc_t) * STRIP * GROUP];
    const position_t stride = p.r.kept[0].stride;
    const index_t part = get_group_id(1);
    const strip_t strip = find_strip(&p.r, p.strips, stride, get_group_id(0));

    const index_t rounds = (strip.outputs + TOGETHER - 1) / TOGETHER;
    for (index_t round = 0; round < rounds; round++) {
        index_t outputs[TOGETHER]; // those past the strip's end repeat its last
        position_t at[TOGETHER];
        acc_t accs[TOGETHER];
        EACH_OUTPUT(t) outputs[t] = min(t * rounds + round, strip.outputs - 1);
        EACH_OUTPUT(t) at[t] = moved(strip.at, stride, outputs[t]);
        fold_part(c, &p.r, at, part, accs);
        EACH_OUTPUT(t)
            write_acc(results, STRIP * GROUP, outputs[t] * GROUP + get_local_id(0), accs[t]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    ACROSS_LANES(output, 0, strip.outputs,
                 store_part(c, &p.r, moved(strip.at, stride, output), part,
                            fold_lanes(results, output)));
}
