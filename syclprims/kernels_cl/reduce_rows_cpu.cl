// A reduction on a CPU whose innermost axis is reduced. A group's work-items are the lanes of one
// SIMD register. They stream a batch of outputs one after another, and then, past a single barrier,
// each lane folds the lanes' results for outputs of its own.
//
// BATCH    the most outputs for each group
// STREAMS  from how many places a run is read at once: one stream can't keep memory busy

#include "lib/reduce.cl"
#include "lib/planes.cl"
#include "lib/runs.cl"

typedef struct {
    bindings_t bindings;
    reduction_t r;
    index_t outputs, batch;
} params_t;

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

INLINE total_t add_blocks(context_t c, total_t total, position_t run, position_t stride, index_t blocks)
{
#if defined(KEY_T) && STREAMS == 1
    // Only keys are compared on the way, and the winning block is read again for its ordinal.
    KEY_T best = WORST;
    int winner = 0;
    for (int index = 0; index < blocks; index++) {
        const KEY_T key = block_of(c, run, stride, index, blocks).key;
        winner = key BEATS best ? index : winner;
        best = key BEATS best ? key : best;
    }
    return blocks ? add_block(total, block_of(c, run, stride, winner, blocks)) : total;
#else
    for (index_t index = 0; index < blocks; index++)
        total = add_block(total, block_of(c, run, stride, index, blocks));
    return total;
#endif
}

INLINE total_t add_run(context_t c, total_t total, run_t run, position_t stride)
{
    const index_t lane = get_local_id(0), blocks = run.length / (UNROLL * GROUP);
    total = add_blocks(c, total, run.at, stride, blocks);
    index_t step = blocks * UNROLL * GROUP;
    if (step == run.length) return total;

    acc_t rest = identity();
    ROLLED for (; step + GROUP <= run.length; step += GROUP)
        rest = merge(rest, element(c, moved(run.at, stride, step + lane)));
    if (step + lane < run.length) rest = merge(rest, element(c, moved(run.at, stride, step + lane)));
    return add_block(total, rest);
}

KERNEL reduce_rows_cpu(POINTERS const params_t p)
{
    BIND(c, p);
    local PLANE_T results[PLANES_OF(acc_t) * BATCH * GROUP];
    const index_t lane = get_local_id(0), part = get_group_id(1);
    const index_t first = get_group_id(0) * p.batch, batch = min(p.batch, p.outputs - first);
    const index_t begin = part * p.r.part_steps, end = part_end(&p.r, part);

    for (index_t output = 0; output < batch; output++) {
        const position_t at = locate(origin(), p.r.kept, KEPT, first + output);
        total_t total = no_total();
        FOR_EACH_RUN(run, at, p.r.reduced, REDUCED, begin, end)
            total = add_run(c, total, run, known_stride(p.r.reduced[0]));
        write_acc(results, BATCH * GROUP, output * GROUP + lane, total.value);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (index_t output = lane; output < batch; output += GROUP) {
        acc_t lanes[GROUP];
        UNROLLED for (int k = 0; k < GROUP; k++)
            lanes[k] = read_acc(results, BATCH * GROUP, output * GROUP + k);
        const position_t at = locate(origin(), p.r.kept, KEPT, first + output);
        store_part(c, &p.r, at, part, fold_pairwise(lanes, GROUP));
    }
}
