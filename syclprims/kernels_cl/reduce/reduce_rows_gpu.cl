// A reduction on a GPU whose innermost axis is reduced, such as `x.sum(axis=1)`.
//
// A row here is one split of one output. Some adjacent work-items, from one to a whole group, share
// a row: they read neighbouring 16-byte vectors of it, and then merge their results. With float
// rows of 512 and 32 threads per row, a group of 256 takes 8 rows, and a work-item 4 vectors.
// The reduced nest may have several runs, and `p.steps` counts vectors over all of them. The few
// elements before and after a run's vectors are its edges, and are read singly.
//
// PEELED           if defined, the input whose runs may start off alignment. The vectors of a run
//                  then begin at its first aligned element
// REDUCE_BYTES     if defined, the function of bytes.cl that stands for `map` on four elements
// p.outputs        steps in the kept nest
// p.rows           outputs times splits
// p.threads_log2   threads per row, as a power of two
// p.groups         groups in all
// p.run_vectors, p.run_edges  vectors and edges in each run
// p.edges, p.split_edges      edges of one output, and of one split
// common.cl describes the other parameters and the functors.

#include "reduce/common.cl"
#include "reduce/group_reduce.cl"

// The number of elements in a run before its first vector.
INLINE index_t head_of(context_t c, position_t run)
{
#ifdef PEELED
    const uint start = (uint)(size_t)c.PEELED / (uint)sizeof(*c.PEELED) + (uint)run.of[AT_PEELED];
    return -start % VECTOR_WIDTH;
#else
    return 0;
#endif
}

// Divides an index over all runs into a run, whose position is returned, and an index within it.
INLINE position_t find_run(const params_t *p, position_t at, divisor_t per_run, index_t *index)
{
    const index_t run = RANK(p->reduced) == 1 ? 0 : quotient(*index, per_run);
    *index -= run * per_run.value;
    return locate(at, p->reduced + 1, RANK(p->reduced) - 1, run);
}

#if defined(REDUCE_BYTES) && VECTOR_WIDTH == 16

#include "reduce/bytes.cl"

typedef struct {
    position_t at[VECTOR_WIDTH];
    uint4 bytes;
} loaded_t;

INLINE void fetch(context_t c, loaded_t *vector)
{
    vector->bytes = *(global const uint4 *)(c.source + vector->at[0].of[AT_source]);
}

INLINE acc_t reduce_vector(context_t c, const loaded_t *vector)
{
    return merge(merge(REDUCE_BYTES(vector->bytes.x), REDUCE_BYTES(vector->bytes.y)),
                 merge(REDUCE_BYTES(vector->bytes.z), REDUCE_BYTES(vector->bytes.w)));
}

#else

typedef struct {
    position_t at[VECTOR_WIDTH];
    inputs_t in[VECTOR_WIDTH];
} loaded_t;

INLINE void fetch(context_t c, loaded_t *vector) { load_vector(c, vector->at, vector->in); }

INLINE acc_t reduce_vector(context_t c, const loaded_t *vector)
{
    acc_t components[VECTOR_WIDTH];
    EACH_COMPONENT(k) components[k] = map(c, vector->in[k], vector->at[k]);
    return reduce_in_order(components, VECTOR_WIDTH);
}

#endif

// Reduces the block of vectors `first`, `first + gap` and so on. All its loads are issued before
// any is used. Only a `tail` is checked against `end`.
INLINE acc_t reduce_vectors(context_t c, const params_t *p, position_t start, index_t first,
                            index_t gap, index_t end, bool tail)
{
    const position_t stride = inner_stride(p->reduced[0]);
    loaded_t vectors[UNROLL];
    UNROLLED for (int k = 0; k < UNROLL; k++) {
        const bool is_past = tail && first + k * gap >= end;
        index_t vector = is_past && loads_words() ? first : first + k * gap;
        const position_t run = find_run(p, start, p->run_vectors, &vector);
        const index_t column = head_of(c, run) + vector * VECTOR_WIDTH;
        vector_positions(advance(run, stride, column), stride, vectors[k].at);
        if (!is_past || loads_words()) fetch(c, &vectors[k]);
    }
    if (tail && COUNTS) {
        acc_t acc = reduce_vector(c, &vectors[0]);
        UNROLLED for (int k = 1; k < UNROLL; k++) {
            if (first + k * gap >= end) break;
            acc = merge(acc, reduce_vector(c, &vectors[k]));
        }
        return acc;
    }
    acc_t block[UNROLL];
    UNROLLED for (int k = 0; k < UNROLL; k++) {
        block[k] = identity();
        if (!tail || first + k * gap < end) block[k] = reduce_vector(c, &vectors[k]);
    }
    return reduce_block(block, UNROLL);
}

INLINE acc_t edge_element(context_t c, const params_t *p, position_t start, index_t edge)
{
    const position_t run = find_run(p, start, p->run_edges, &edge);
    const index_t column =
        edge < head_of(c, run) ? edge : edge + p->run_vectors.value * VECTOR_WIDTH;
    return element(c, advance(run, inner_stride(p->reduced[0]), column));
}

// Reduces this thread's share of one split of the output at `at`.
INLINE acc_t reduce_share(context_t c, const params_t *p, position_t at, index_t split, int thread,
                          int threads)
{
    total_t total = empty_total();
    const index_t end = split_end(p, split);
    index_t vector = split * p->split_steps + thread;
    ROLLED for (; vector + (UNROLL - 1) * threads < end; vector += UNROLL * threads)
        total = add_block(total, reduce_vectors(c, p, at, vector, threads, end, false));
    if (vector < end)
        total = add_block(total, reduce_vectors(c, p, at, vector, threads, end, true));

    const index_t last_edge = min((split + 1) * p->split_edges, p->edges);
    index_t edge = split * p->split_edges + thread;
    ROLLED for (; VECTOR_WIDTH > 1 && edge < last_edge; edge += threads)
        total = add_block(total, edge_element(c, p, at, edge));
    return total.value;
}

KERNEL reduce_rows_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local acc_t shared[GROUP_SIZE] WIDELY_ALIGNED;
    local shared_scales_t shared_scales;
    open_ballot(&shared_scales.ballot);
    const int threads = 1 << p.threads_log2, thread = get_local_id(0) & (threads - 1);
    const int row_in_group = get_local_id(0) >> p.threads_log2;

    FOR_EACH_GROUP(group, p.groups) {
        const index_t row = group * (GROUP_SIZE >> p.threads_log2) + row_in_group;
        const index_t split = quotient(row, p.outputs);
        const position_t at = locate(origin(), p.kept, RANK(p.kept), row - split * p.outputs.value);

        acc_t acc;
        int scale = UNSCALED;
        AGAIN_IF(must_rescale(&shared_scales, &acc, 1, get_local_id(0) - thread, &scale)) {
            acc = identity();
            if (row < p.rows)
                acc = reduce_share(at_own_scale(c, scale, 0), &p, at, split, thread, threads);
            acc = reduce_adjacent(shared, acc, thread, threads);
        }
        if (row < p.rows && thread == 0)
            store_result(at_own_scale(c, scale, 0), &p, at, split, acc);
    }
}
