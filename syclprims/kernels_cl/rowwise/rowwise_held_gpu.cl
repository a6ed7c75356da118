// A softmax, a norm or the like on a GPU, along any axis. Rows are read once and held in registers.
//
// The threads of a row take its vectors in turn. After each pass they all get the row's statistic,
// through local memory. With float rows of 1,024, 128 threads share a row and hold 2 vectors each.
//
// OVERFLOWS     whether rows are longer than their threads can hold. The rest is then read again in
//               each pass, and most likely comes from the cache
// REREAD        how many vectors of that rest are read at once
// PEELS         whether rows start anywhere within a vector. The elements before the first whole
//               vector and after the last then go to a thread each
// TERM_BY_TERM  whether a pass's terms take turns in local memory. That takes more barriers, and
//               fewer registers for addresses
// p.groups      groups in all
// passes.cl, dense_rows.cl and include/row_threads.cl describe the functors and other parameters.

#include "rowwise/passes.cl"
#include "rowwise/dense_rows.cl"

#define MOST_AT_ONCE (HELD > REREAD ? HELD : REREAD)

// A pass has a total for each term of each row: that of term `j` of row `r` is `j * ROWS + r`.
#define TOTALS (LAST_TERMS * ROWS)
#define EACH_TOTAL(t, pass) UNROLLED for (int t = 0; t < TOTALS; t++) if (t / ROWS < TERMS_IN(pass))

// The step at which this thread's vector number `n` starts.
INLINE index_t step_at(const params_t *p, worker_t worker, index_t n)
{
    return ((n << THREADS_LOG2) + worker.thread) * STEPS;
}

INLINE bool has_vector(const params_t *p, worker_t worker, index_t n)
{
    return worker.is_active && step_at(p, worker, n) < worker.length;
}

// Loads this thread's vector number `n`, and gives its positions.
INLINE void fetch_vector(context_t c, const params_t *p, worker_t worker, index_t n,
                         position_t *at, inputs_t *in)
{
    find_vector(p, worker.at, step_at(p, worker, n), at);
    load_or_zero(c, at, has_vector(p, worker, n), in);
    take_from_block(worker.in_block + step_at(p, worker, n), has_vector(p, worker, n), in);
}

// Loads `count` vectors, a constant, from number `first` on.
INLINE void fetch(context_t c, const params_t *p, worker_t worker, index_t first, int count,
                  inputs_t (*in)[VECTOR_WIDTH])
{
    UNROLLED for (int n = 0; n < count; n++) {
        position_t at[VECTOR_WIDTH];
        fetch_vector(c, p, worker, first + n, at, in[n]);
    }
}

// Makes a pass over such vectors. Unless they `are_held`, the earlier passes are made again first.
INLINE void add_vectors(int pass, context_t c, const params_t *p, worker_t worker, index_t first,
                        int count, bool are_held, held_t (*held)[VECTOR_WIDTH],
                        const stats_t *stats, real_t *totals)
{
    inputs_t in[MOST_AT_ONCE][VECTOR_WIDTH];
    fetch(c, p, worker, first, count, in);
    UNROLLED for (int n = 0; n < count; n++) {
        real_t terms[TOTALS];
        EACH_COMPONENT(k) {
            const int r = k % ROWS;
            const held_t before = are_held ? held[n][k] : replay(pass, c, in[n][k], stats[r]);
            const step_t step = step_of(pass, c, in[n][k], before, stats[r]);
            if (are_held) held[n][k] = step.held;
            EACH_TERM(j, pass) {
                real_t *term = &terms[j * ROWS + r];
                *term = k < ROWS ? step.terms[j] : combine(pass, *term, step.terms[j]);
            }
        }
        const bool counts = has_vector(p, worker, first + n);
        EACH_TOTAL(t, pass) totals[t] = combine(pass, totals[t], counts ? terms[t] : neutral(pass));
    }
}

INLINE void map_vectors(context_t c, const params_t *p, worker_t worker, index_t first, int count,
                        bool are_held, held_t (*held)[VECTOR_WIDTH], const stats_t *stats,
                        local outputs_t *staged)
{
    inputs_t in[MOST_AT_ONCE][VECTOR_WIDTH];
    if (!are_held) fetch(c, p, worker, first, count, in);
    UNROLLED for (int n = 0; n < count; n++) {
        const bool is_there = has_vector(p, worker, first + n);
        const index_t step = step_at(p, worker, first + n);
        position_t at[VECTOR_WIDTH];
        find_vector(p, worker.at, step, at);
        // Weights come from the cache. Loading them all first would take too many registers.
        if (are_held) fetch_vector(c, p, worker, first + n, at, in[n]);
        outputs_t out[VECTOR_WIDTH];
        EACH_COMPONENT(k) {
            const stats_t known = stats[k % ROWS];
            const held_t last = are_held ? held[n][k] : replay(PASSES, c, in[n][k], known);
            out[k] = map(c, in[n][k], last, known);
        }
        if (is_there && DENSE) put_in_block(worker.in_block + step, out);
        if (is_there && !DENSE) put_vector(c, p, staged, worker, step, p->length, at, out);
    }
}

// Gives every thread of a row the total of them all. Each adds in the same order, so they agree.
// There are `count` totals, a constant.
#define EACH_SHARED(t) UNROLLED for (int t = 0; t < TOTALS; t++) if (t < count)
INLINE void share_totals(int pass, const params_t *p, worker_t worker, local real_t *shared,
                         real_t *totals, int count)
{
    UNROLLED for (int shift = 0; shift < SHUFFLED_LOG2; shift++)
        EACH_SHARED(t) totals[t] = combine(pass, totals[t], SHUFFLE_XOR(totals[t], 1 << shift));
    UNROLLED for (int shift = SHUFFLED_LOG2; shift < THREADS_LOG2; shift += RADIX_LOG2) {
        EACH_SHARED(t) shared[t * GROUP_SIZE + get_local_id(0)] = totals[t];
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_SHARED(t) totals[t] = neutral(pass);
        UNROLLED for (int digit = 0; digit < RADIX; digit++) {
            local const real_t *theirs = shared + sibling(p, worker, shift, digit);
            if ((!ACROSS_ROWS || worker.is_active) && digit < siblings_of(shift))
                EACH_SHARED(t) totals[t] = combine(pass, totals[t], theirs[t * GROUP_SIZE]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// An element that is peeled off a row.
typedef struct {
    position_t at;
    inputs_t in;
    held_t held;
    bool is_there;
} edge_t;

// Leaves `worker` with only the whole vectors of its row.
INLINE edge_t peel(const params_t *p, worker_t *worker)
{
    const position_t stride = inner_stride(p->along[0]);
    const index_t head = -worker->at.of[AT_source] & (VECTOR_WIDTH - 1);
    const index_t whole = (p->length - head) & -VECTOR_WIDTH;
    const index_t step = worker->thread < head ? worker->thread : worker->thread + whole;
    const bool is_there = worker->is_active && step < p->length;
    const edge_t edge = {advance(worker->at, stride, step), {0}, {0}, is_there};
    worker->at = advance(worker->at, stride, head), worker->length = whole;
    return edge;
}

// Whether any row of the group needs another scale. The whole group must call it.
INLINE bool must_rescale(context_t c, worker_t worker, stats_t *stats, local int *ballot)
{
    bool is_rescaled = false;
    EACH_ROW(r) is_rescaled |= rescale(c, &stats[r]);
    return any_in_group(ballot, is_rescaled && worker.is_active);
}

INLINE void make_pass(int pass, context_t c, const params_t *p, worker_t worker,
                      held_t (*held)[VECTOR_WIDTH], edge_t *edge, local real_t *shared,
                      stats_t *stats)
{
    real_t totals[TOTALS];
    EACH_TOTAL(t, pass) totals[t] = neutral(pass);
    add_vectors(pass, c, p, worker, 0, HELD, true, held, stats, totals);
    if (edge->is_there) {
        const step_t step = step_of(pass, c, edge->in, edge->held, stats[0]);
        edge->held = step.held;
        EACH_TERM(j, pass) totals[j] = combine(pass, totals[j], step.terms[j]);
    }
#if OVERFLOWS
    running_t running[TOTALS];
    EACH_TOTAL(t, pass) running[t] = (running_t){totals[t], 0};
    ROLLED for (index_t n = HELD; has_vector(p, worker, n); n += REREAD) {
        EACH_TOTAL(t, pass) totals[t] = neutral(pass);
        add_vectors(pass, c, p, worker, n, REREAD, false, held, stats, totals);
        EACH_TOTAL(t, pass) running[t] = add_terms(pass, running[t], totals[t]);
    }
    EACH_TOTAL(t, pass) totals[t] = running[t].value;
#endif
#if TERM_BY_TERM
    EACH_TERM(j, pass) share_totals(pass, p, worker, shared, totals + j * ROWS, ROWS);
#else
    share_totals(pass, p, worker, shared, totals, TERMS_IN(pass) * ROWS);
#endif
    EACH_TERM(j, pass)
        EACH_ROW(r) stats[r].of[pass + j] = settle(pass + j, c, totals[j * ROWS + r], stats[r]);
}

KERNEL rowwise_held_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local real_t shared[(TERM_BY_TERM ? ROWS : TOTALS) * GROUP_SIZE];
    local outputs_t staged[STAGED_RESULTS];
    local uint4 block[BLOCK_BULKS];
    local int ballot;
    open_ballot(&ballot);

    FOR_EACH_GROUP(group, p.groups) {
        worker_t worker = find_worker(&p, group);
        position_t first[VECTOR_WIDTH];
        find_vector(&p, worker.at, 0, first);
        stats_t stats[ROWS] = {0};
        if (worker.is_active) EACH_ROW(r) stats[r] = first_stats(c, load(c, first[r]));
        worker.in_block = (local source_t *)block + worker.batch * (int)p.length;
        read_block(c, &p, group, (local source_t *)block);
        edge_t edge = {0};
#if PEELS
        edge = peel(&p, &worker);
        if (edge.is_there) edge.in = load(c, edge.at);
#endif

        held_t held[HELD][VECTOR_WIDTH];
        EACH_PASS(pass) make_pass(pass, c, &p, worker, held, &edge, shared, stats);
        if (must_rescale(c, worker, stats, &ballot))
            EACH_PASS(pass) make_pass(pass, c, &p, worker, held, &edge, shared, stats);
        map_vectors(c, &p, worker, 0, HELD, true, held, stats, staged);
        ROLLED for (index_t n = HELD; OVERFLOWS && has_vector(&p, worker, n); n += REREAD)
            map_vectors(c, &p, worker, n, REREAD, false, held, stats, staged);
        if (edge.is_there) store(c, edge.at, map(c, edge.in, edge.held, stats[0]));
        flush_staged(c, &p, staged, group, 0, p.length);
        write_block(c, &p, group, (local source_t *)block);
    }
}
