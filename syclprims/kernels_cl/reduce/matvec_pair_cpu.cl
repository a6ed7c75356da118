// `A @ x` and `y @ A` in one pass over A, on a CPU. A group is one work-item, and takes a part of
// the rows, ROWS at a time. While one such block comes from memory for its dot products, the block
// before it is still in the cache, and is added to the part's sums of the columns.
//
// CHAINED      whether y is `A @ x` itself
// LANES, VECTOR_T
// p.rows, p.columns, p.row_stride   of `source`, whose rows are contiguous
// p.y_stride, p.target_stride       `x` is contiguous, and `target` gets `A @ x`
// p.part_rows
// `partials` gets a row of sums for each part, and then a row of what rounding has added to them.

#include "generated.cl"
#include "include/prefetch.cl"

#define ROWS 4
#define PAGE_BYTES 4096
#define AHEAD_BYTES 1024
#define EACH_ROW(r) UNROLLED for (int r = 0; r < ROWS; r++)

typedef source_t real_t;
// A row may start anywhere.
typedef VECTOR_T __attribute__((aligned(sizeof(real_t)))) vector_t;

typedef struct {
    global const real_t *row[ROWS];
    real_t weight[ROWS];
} block_t;

#define AS(type, pointer) (*(global type *)(pointer))

// One step along the blocks, of a vector or of one element. `count` rows of `last` are added.
#define STEP(type, column, dots, excesses)                                                       \
    do {                                                                                         \
        const type factor = AS(type, c.x + column);                                              \
        type terms = 0;                                                                          \
        EACH_ROW(r) {                                                                            \
            if (reads)                                                                           \
                KAHAN_ADD(type, dots[r], excesses[r], AS(type, next.row[r] + column) * factor);  \
            if (r < count) terms += AS(type, last.row[r] + column) * last.weight[r];             \
        }                                                                                        \
        type sum = AS(type, sums + column), excess = AS(type, sums + p->columns + column);       \
        KAHAN_ADD(type, sum, excess, terms);                                                     \
        AS(type, sums + column) = sum, AS(type, sums + p->columns + column) = excess;            \
    } while (0)

// Adds `count` rows of `last` to `sums`. If it `reads`, `dots` gets those of `next`.
INLINE void sweep(context_t c, const params_t *p, block_t last, int count, block_t next, bool reads,
                  global real_t *sums, real_t *dots)
{
    vector_t lanes[ROWS] = {0}, lane_excesses[ROWS] = {0};
    real_t excesses[ROWS] = {0};
    // The hardware's prefetcher stops at the end of each page, and can't follow short rows.
    const index_t ahead =
        p->columns * sizeof(real_t) < PAGE_BYTES ? ROWS * p->row_stride : AHEAD_BYTES / sizeof(real_t);
    index_t column = 0;
    SCALAR_LOOP for (; column + LANES <= p->columns; column += LANES) {
        if (reads) EACH_ROW(r) prefetch_line(next.row[r] + column + ahead);
        STEP(vector_t, column, lanes, lane_excesses);
    }
    EACH_ROW(r) {
        dots[r] = 0;
        UNROLLED for (int k = 0; k < LANES; k++) dots[r] += lanes[r][k];
    }
    SCALAR_LOOP for (; column < p->columns; column++) STEP(real_t, column, dots, excesses);
}

KERNEL matvec_pair_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const index_t start = get_group_id(0) * p.part_rows, end = min(start + p.part_rows, p.rows);
    global real_t *sums = c.partials + get_group_id(0) * 2 * p.columns;
    for (index_t column = 0; column < 2 * p.columns; column++) sums[column] = 0;

    block_t last, next;
    real_t dots[ROWS];
    int count = 0;
    SCALAR_LOOP for (index_t first = start; first < end; first += ROWS) {
        EACH_ROW(r) next.row[r] = c.source + min(first + r, end - 1) * p.row_stride;
        if (count) sweep(c, &p, last, ROWS, next, true, sums, dots);
        else sweep(c, &p, next, 0, next, true, sums, dots);
        count = min(end - first, (index_t)ROWS);
        EACH_ROW(r) if (r < count) {
            c.target[(first + r) * p.target_stride] = dots[r];
            next.weight[r] = CHAINED ? dots[r] : c.y[(first + r) * p.y_stride];
        }
        last = next;
    }
    sweep(c, &p, last, count, last, false, sums, dots);
}
