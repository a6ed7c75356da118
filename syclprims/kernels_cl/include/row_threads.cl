// How a GPU group shares out rows. A row is all the steps along the axis that an operation works
// on.
//
// A power of two of work-items, its threads, share each row. They sit `p.pitch` apart, and those
// between them have the neighbouring rows, so that adjacent work-items touch adjacent memory:
//
//     along the last axis, with 4 threads per row    rows 0 0 0 0 1 1 1 1 ...
//     along the first, with 2 and a pitch of 3       rows 0 1 2 0 1 2 3 4 5 3 4 5 ...
//
// THREADS_LOG2    of the threads of a row
// HELD            vectors that a work-item has in registers at once
// ACROSS_ROWS     whether a vector is one step of several rows. If not, it is several steps of one,
//                 and the pitch is 1
// STAGED          whether results go out through local memory. A group's are then one dense block
// p.rows, p.along          the nest from row to row, and that along a row
// p.row_count, p.length    the steps in each
// p.pitch
// p.group_rows    rows for each group

#include "generated.cl"

// The rows and the steps in one vector.
#define ROWS (ACROSS_ROWS ? VECTOR_WIDTH : 1)
#define STEPS (ACROSS_ROWS ? 1 : VECTOR_WIDTH)
#define EACH_ROW(r) UNROLLED for (int r = 0; r < ROWS; r++)
#define EACH_HELD(n) UNROLLED for (int n = 0; n < HELD; n++)

// Threads share their results in rounds. In each, one reads those of this many.
#define RADIX_LOG2 3
#define RADIX (1 << RADIX_LOG2)
#define ROUNDS ((THREADS_LOG2 + RADIX_LOG2 - 1) / RADIX_LOG2)

// Adjacent threads within a sub-group of 16 may share by shuffles instead, which need no barrier.
#if defined(SUB_GROUP_SIZE) && !ACROSS_ROWS
#define SHUFFLED_LOG2 (THREADS_LOG2 < 4 ? THREADS_LOG2 : 4)
#define SHUFFLE_XOR intel_sub_group_shuffle_xor
#else
#define SHUFFLED_LOG2 0
#define SHUFFLE_XOR(value, mask) value
#endif

// A work-item's place in its group.
typedef struct {
    position_t at; // of its first row
    index_t row, length;
    int thread;
    int column, batch; // its row is number `batch * pitch + column` in the group
    local source_t *in_block; // its row, if that is in local memory
    bool is_active;    // false if it has no row
} worker_t;

INLINE int pitch_of(const params_t *p) { return ACROSS_ROWS ? p->pitch.value : 1; }

INLINE worker_t find_worker(const params_t *p, index_t row_group)
{
    const int item = get_local_id(0), rest = ACROSS_ROWS ? quotient(item, p->pitch) : item;
    worker_t worker;
    worker.column = item - rest * pitch_of(p);
    worker.thread = rest & ((1 << THREADS_LOG2) - 1);
    worker.batch = rest >> THREADS_LOG2;
    const int place = (worker.batch * pitch_of(p) + worker.column) * ROWS;
    worker.row = row_group * p->group_rows + place;
    worker.length = p->length;
    worker.is_active = place < p->group_rows && worker.row < p->row_count;
    worker.at = ACROSS_ROWS ? locate_inner(origin(), p->rows, RANK(p->rows), worker.row)
                          : locate(origin(), p->rows, RANK(p->rows), worker.row);
    return worker;
}

// Fills `at` with the positions of the vector that starts `step` steps along the row at `row`.
INLINE void find_vector(const params_t *p, position_t row, index_t step, position_t *at)
{
    const position_t first = ACROSS_ROWS ? locate(row, p->along, RANK(p->along), step)
                                         : locate_inner(row, p->along, RANK(p->along), step);
    vector_positions(first, inner_stride(ACROSS_ROWS ? p->rows[0] : p->along[0]), at);
}

// Loads the vector at `at` if it `is_there`, and else gives zeros. Without a branch around what
// uses them, several such loads overlap.
INLINE void load_or_zero(context_t c, const position_t *at, bool is_there, inputs_t *in)
{
    EACH_COMPONENT(k) in[k] = (inputs_t){0};
    if (is_there) load_vector(c, at, in);
}

// In the round that starts at bit `shift` of the thread's number: how many threads share their
// results, and which of them this is.
INLINE int siblings_of(int shift) { return min(RADIX, 1 << (THREADS_LOG2 - shift)); }
INLINE int digit_of(worker_t worker, int shift) { return worker.thread >> shift & (RADIX - 1); }

// The work-item that is sibling number `digit`.
INLINE int sibling(const params_t *p, worker_t worker, int shift, int digit)
{
    return get_local_id(0) + (digit - digit_of(worker, shift)) * (pitch_of(p) << shift);
}

// A gap after every 32 results spreads rows of any length over the banks of local memory.
#define PADDED(index) ((index) + ((index) >> 5))
#define STAGED_RESULTS (STAGED ? PADDED(GROUP_SIZE * HELD * VECTOR_WIDTH) : 1)

// Stores the vector for step `step` of the `steps` that the group now has of each row.
INLINE void put_vector(context_t c, const params_t *p, local outputs_t *staged, worker_t worker,
                       int step, int steps, const position_t *at, const outputs_t *out)
{
#if STAGED
    const int first = ((worker.batch * steps + step) * pitch_of(p) + worker.column) * ROWS;
    EACH_COMPONENT(k) staged[PADDED(first + k)] = out[k];
#else
    store_vector(c, at, out);
#endif
}

// Ends the stores of the `steps` steps from `first` on. The whole group must call it.
INLINE void flush_staged(context_t c, const params_t *p, local const outputs_t *staged,
                         index_t row_group, index_t first, int steps)
{
#if STAGED
    const index_t row = row_group * p->group_rows;
    const int count = min(p->group_rows, p->row_count - row) * steps;
    const index_t start = row * p->length + first * pitch_of(p) * ROWS;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED for (int n = 0; n < HELD * VECTOR_WIDTH; n++) {
        const int index = n * GROUP_SIZE + get_local_id(0);
        position_t at = origin();
        at.of[AT_target] = start + index;
        if (index < count) store(c, at, staged[PADDED(index)]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}
