// A scan on a GPU, along any axis.
//
// A group takes one split of its rows, a tile at a time. In a tile, each thread of a row sums a few
// successive steps, and then learns the sum of the threads before it through local memory. With a
// long float row, a tile is 1,024 steps: 8 for each of 128 threads.
//
// RAGGED         whether the one row ends within a vector. Its results are then STAGED
// READS_AHEAD    whether the next tile is loaded while this one is scanned
// p.groups       groups in all
// p.row_groups   groups for each split
// common.cl and include/row_threads.cl describe the functors and the other parameters.

#include "scan/common.cl"
#include "include/row_threads.cl"

#define EACH_ROUND(round) UNROLLED for (int round = 0; round < ROUNDS; round++)

// Whether component `k` of the vector at `step` comes before `end`.
INLINE bool is_before(index_t step, int k, index_t end) { return step + k * RAGGED < end; }

// Loads a thread's steps from `first` on. Those past the `end` are zeros.
INLINE void fetch(context_t c, const params_t *p, worker_t worker, index_t first, index_t end,
                  inputs_t (*in)[VECTOR_WIDTH])
{
    EACH_HELD(n) {
        position_t at[VECTOR_WIDTH];
        find_vector(p, worker.at, first + n * STEPS, at);
        load_or_zero(c, at, is_before(first + n * STEPS, VECTOR_WIDTH - 1, end), in[n]);
    }
    if (RAGGED && first < end && end < first + HELD * STEPS)
        EACH_HELD(n) {
            position_t at[VECTOR_WIDTH];
            find_vector(p, worker.at, first + n * STEPS, at);
            EACH_COMPONENT(k) if (is_before(first + n * STEPS, k, end)) in[n][k] = load(c, at[k]);
        }
}

// Gives each of those steps the sum up to it. `totals` gets the last.
INLINE void sum_own_steps(context_t c, const params_t *p, worker_t worker, index_t first,
                          index_t end, inputs_t (*in)[VECTOR_WIDTH], acc_t (*sums)[VECTOR_WIDTH],
                          acc_t *totals)
{
    EACH_ROW(r) totals[r] = identity();
    EACH_HELD(n) {
        position_t at[VECTOR_WIDTH];
        find_vector(p, worker.at, first + n * STEPS, at);
        EACH_COMPONENT(k) {
            const bool is_there = is_before(first + n * STEPS, k, end);
            const acc_t value = is_there ? map(c, in[n][k], at[k]) : identity();
            sums[n][k] = totals[k % ROWS] = merge(totals[k % ROWS], value);
        }
    }
}

// In each round, `before` gets the sum of the earlier siblings, and `totals` that of them all.
INLINE void scan_threads(const params_t *p, worker_t worker, local acc_t *shared,
                         acc_t (*before)[ROWS], acc_t *totals)
{
    EACH_ROUND(round) {
        const int shift = round * RADIX_LOG2;
        EACH_ROW(r) shared[r * GROUP_SIZE + get_local_id(0)] = totals[r];
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_ROW(r) totals[r] = identity();
        EACH_ROW(r) before[round][r] = identity();
        UNROLLED for (int digit = 0; digit < siblings_of(shift); digit++) {
            local const acc_t *theirs = shared + sibling(p, worker, shift, digit);
            if (digit == digit_of(worker, shift)) EACH_ROW(r) before[round][r] = totals[r];
            if (!ACROSS_ROWS || worker.is_active)
                EACH_ROW(r) totals[r] = merge(totals[r], theirs[r * GROUP_SIZE]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

KERNEL scan_tiles_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local acc_t shared[ROWS * GROUP_SIZE];
    local outputs_t staged[STAGED_RESULTS];
    const int tile_steps = HELD * STEPS << THREADS_LOG2;

    FOR_EACH_GROUP(group, p.groups) {
        const index_t split = quotient(group, p.row_groups);
        const index_t row_group = group - split * p.row_groups.value;
        const worker_t worker = find_worker(&p, row_group);
        carry_t splits[ROWS], tiles[ROWS];
        EACH_ROW(r) splits[r] = tiles[r] = no_carry();
        if (worker.is_active) EACH_ROW(r) splits[r] = earlier_splits(c, &p, worker.row + r, split);

        const index_t end = min((split + 1) * p.split_steps, p.length);
        const index_t own = worker.thread * HELD * STEPS, own_end = worker.is_active ? end : 0;
        inputs_t in[HELD][VECTOR_WIDTH];
        if (READS_AHEAD) fetch(c, &p, worker, split * p.split_steps + own, own_end, in);
        ROLLED for (index_t tile = split * p.split_steps; tile < end; tile += tile_steps) {
            const int steps = min((index_t)tile_steps, end - tile);
            acc_t sums[HELD][VECTOR_WIDTH], before[ROUNDS + 1][ROWS], totals[ROWS];
            if (!READS_AHEAD) fetch(c, &p, worker, tile + own, own_end, in);
            sum_own_steps(c, &p, worker, tile + own, own_end, in, sums, totals);
            if (READS_AHEAD) fetch(c, &p, worker, tile + tile_steps + own, own_end, in);
            scan_threads(&p, worker, shared, before, totals);
#if !FINDS_TOTALS
            EACH_HELD(n) {
                const int step = own + n * STEPS;
                if (!worker.is_active || step >= steps) continue;
                position_t at[VECTOR_WIDTH];
                outputs_t out[VECTOR_WIDTH];
                find_vector(&p, worker.at, tile + step, at);
                EACH_COMPONENT(k) if (is_before(step, k, steps)) {
                    EACH_ROUND(round) sums[n][k] = merge(before[round][k % ROWS], sums[n][k]);
                    out[k] = result_of(c, at[k], splits[k % ROWS], tiles[k % ROWS], sums[n][k]);
                }
                put_vector(c, &p, staged, worker, step, steps, at, out);
            }
            flush_staged(c, &p, staged, row_group, tile, steps);
#endif
            EACH_ROW(r) tiles[r] = carry_on(tiles[r], totals[r]);
        }
        if (worker.is_active && worker.thread == 0)
            EACH_ROW(r) end_split(c, &p, worker.row + r, split, tiles[r]);
    }
}
