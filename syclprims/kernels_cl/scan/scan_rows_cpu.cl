// A scan on a CPU, along an axis that is contiguous.
//
// A group is one work-item, and takes a chunk of tasks, each one split of one row. It scans a
// vector of 8 in three steps. In each, the last sum of a left half is added to all of its right
// half:
//
//     a b c d  ->  a a+b c c+d  ->  a a+b (a+b)+c (a+b)+(c+d)
//
// p.rows, p.along    the nest from row to row, and the axis along a row
// p.splits           in each row
// p.tasks, p.chunk   tasks in all, and for each group
// common.cl describes the other parameters and the functors.

#include "scan/common.cl"
#include "include/prefetch.cl"

#define LANES 8
#define MOST_VECTORS 8
#define AHEAD_BYTES 2048

// `merge`, for vectors too.
#ifdef MULTIPLIES
#define MERGED(a, b) ((a) * (b))
#else
#define MERGED(a, b) ((a) + (b))
#endif

typedef acc_t vector_t __attribute__((ext_vector_type(LANES)));

// Lane 8 is the identity.
INLINE vector_t scan_vector(vector_t v)
{
    const vector_t none = identity();
    v = MERGED(v, __builtin_shufflevector(v, none, 8, 0, 8, 2, 8, 4, 8, 6));
    v = MERGED(v, __builtin_shufflevector(v, none, 8, 8, 1, 1, 8, 8, 5, 5));
    return MERGED(v, __builtin_shufflevector(v, none, 8, 8, 8, 8, 3, 3, 3, 3));
}

// Scans `vectors` of them, a constant, from `first` on. It returns `sum` plus all their elements.
INLINE acc_t scan_block(context_t c, position_t first, position_t stride, int vectors,
                        carry_t splits, carry_t blocks, acc_t sum)
{
    union { acc_t element[MOST_VECTORS * LANES]; vector_t vector[MOST_VECTORS]; } block;
    VECTOR_LOOP for (index_t k = 0; k < vectors * LANES; k++) {
        const position_t at = advance(first, stride, k);
        block.element[k] = map(c, load(c, at), at);
    }
    UNROLLED for (int n = 0; n < vectors; n++) {
        const vector_t sums = scan_vector(block.vector[n]);
        block.vector[n] = MERGED(sum, sums);
        sum = merge(sum, sums.s7);
    }
    if (!FINDS_TOTALS)
        VECTOR_LOOP for (index_t k = 0; k < vectors * LANES; k++) {
            const position_t at = advance(first, stride, k);
            store(c, at, result_of(c, at, splits, blocks, block.element[k]));
        }
    return sum;
}

// The hardware's prefetcher stops at the end of each page.
INLINE void prefetch_block(global const void *start, int element_bytes)
{
    UNROLLED for (int byte = 0; byte < MOST_VECTORS * LANES * element_bytes; byte += CACHE_LINE)
        prefetch_line((global const uchar *)start + AHEAD_BYTES + byte);
}

KERNEL scan_rows_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const position_t stride = inner_stride(p.along[0]);
    const index_t last = min(((index_t)get_group_id(0) + 1) * p.chunk, p.tasks);

    SCALAR_LOOP for (index_t task = get_group_id(0) * p.chunk; task < last; task++) {
        const index_t row = quotient(task, p.splits), split = task - row * p.splits.value;
        const position_t start = locate(origin(), p.rows, RANK(p.rows), row);
        const carry_t splits = earlier_splits(c, &p, row, split);
        const index_t end = min((split + 1) * p.split_steps, p.length);
        carry_t blocks = no_carry();
        index_t step = split * p.split_steps;
        SCALAR_LOOP for (; step + MOST_VECTORS * LANES <= end; step += MOST_VECTORS * LANES) {
            const position_t at = advance(start, stride, step);
            prefetch_block(c.source + at.of[AT_source], sizeof(source_t));
            if (!FINDS_TOTALS) prefetch_block(c.target + at.of[AT_target], sizeof(target_t));
            blocks = carry_on(blocks, scan_block(c, at, stride, MOST_VECTORS, splits, blocks,
                                                 identity()));
        }
        acc_t sum = identity();
        SCALAR_LOOP for (; step + LANES <= end; step += LANES)
            sum = scan_block(c, advance(start, stride, step), stride, 1, splits, blocks, sum);
        SCALAR_LOOP for (; step < end; step++)
            sum = scan_element(c, advance(start, stride, step), splits, blocks, sum);
        end_split(c, &p, row, split, carry_on(blocks, sum));
    }
}
