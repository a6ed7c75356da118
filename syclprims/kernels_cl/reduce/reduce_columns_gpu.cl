// A reduction on a GPU whose innermost axis is kept, such as `x.sum(axis=0)`.
//
// A group is a grid. Work-items side by side read neighbouring vectors of a row, so loads are
// coalesced. Those above one another take turns at the rows of the same columns, and merge their
// results in local memory. The grid's width need not be a power of two: with float rows of 24, a
// group of 256 is 6 across, and reads whole rows one after another as one contiguous block.
// With a grid that is one work-item tall, this also serves reduced rows that are very short.
//
// p.kept           its axis 0 is rounded up to whole vectors
// STEPS_BACK       whether that changed it. The last vector of a run then starts at
// p.last_column    this column, and stores only the outputs that the one before it doesn't
// p.vectors        vectors of outputs
// p.across, p.down  the grid's width and height
// p.strips         grids side by side
// p.groups         strips times splits
// common.cl describes the other parameters and the functors.

#include "reduce/columns.cl"
#include "reduce/group_reduce.cl"

KERNEL reduce_columns_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local acc_t shared[GROUP_SIZE * VECTOR_WIDTH] WIDELY_ALIGNED;
    local shared_scales_t shared_scales;
    open_ballot(&shared_scales.ballot);
    const int y = quotient(get_local_id(0), p.across), x = get_local_id(0) - y * p.across.value;

    FOR_EACH_GROUP(group, p.groups) {
        const index_t split = quotient(group, p.strips);
        const index_t vector = (group - split * p.strips.value) * p.across.value + x;
        const bool active = vector < p.vectors && y < p.down;
        const index_t column = active ? vector * VECTOR_WIDTH : 0;
        const index_t in_run = column - quotient(column, p.kept[0].extent) * p.kept[0].extent.value;
        const position_t top = locate_inner(origin(), p.kept, RANK(p.kept),
                                            column - in_run + min(in_run, p.last_column));

        acc_t accs[VECTOR_WIDTH];
        int scales = UNSCALED;
        AGAIN_IF(must_rescale(&shared_scales, accs, VECTOR_WIDTH, x, &scales)) {
            reduce_columns(c, &p, top, split * p.split_steps + y, p.down,
                           active ? split_end(&p, split) : 0, scales, accs);
            reduce_in_local(shared, accs, VECTOR_WIDTH, y, p.down, p.across.value, 1);
        }

        if (active && y == 0) {
            position_t at[VECTOR_WIDTH];
            outputs_t out[VECTOR_WIDTH];
            vector_positions(advance(top, p.split_stride, split), inner_stride(p.kept[0]), at);
            EACH_COMPONENT(k) out[k] = finish(at_own_scale(c, scales, k), accs[k], at[k]);
            if (!STEPS_BACK || in_run <= p.last_column)
                store_vector(c, at, out);
            else
                EACH_COMPONENT(k) if (k >= in_run - p.last_column) store(c, at[k], out[k]);
        }
    }
}
