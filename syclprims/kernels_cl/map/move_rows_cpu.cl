// A copy or a gather on a CPU, one row at a time.
//
// A group is one work-item, and moves one long chunk of the rows. If rows are few and long, it
// moves one segment of each instead. A row is moved as whole vectors, the last of which overlaps
// the one before, so no length needs a scalar tail: 70 bytes are moved at offsets 0, 32 and 38.
//
// VECTOR_T          the widest vector that fits in a row
// ONE_VECTOR        whether a row is exactly one
// SPLAT             whether a row is one source element repeated
// NON_TEMPORAL      whether stores bypass the cache, which needs every vector to be aligned
// GATHERS           whether each row's source is looked up
// AHEAD             in a gather from a large table: how many rows ahead to prefetch, or 0
// NEXT_TABLE_EVERY  in a gather where each run picks from a small table of its own: after how many
//                   rows to prefetch another line of the next run's table, or 0
// p.axes, p.rows    the nest of rows, and the rows in it
// p.chunk           rows for each work-item
// p.row_bytes, p.segment_bytes
// p.next_table_rate  bytes of the next table to prefetch for each row, in 256ths
//
// If GATHERS, generated.cl has the functors `look_up`, `likely_offset` and `fill_value`.

#include "generated.cl"
#include "include/prefetch.cl"
#include "include/runs.cl"

typedef struct __attribute__((packed)) {
    VECTOR_T vector;
} unaligned_t;

#define VECTOR_BYTES ((index_t)sizeof(VECTOR_T))
#define MOST_PREFETCHED 512 // bytes of a row: past them the hardware prefetcher takes over

// What a row is made of: the bytes at `from`, or else `pattern` repeated.
typedef struct {
    bool repeats;
    global const uchar *from;
    VECTOR_T pattern;
} row_t;

INLINE row_t copy_of(global const uchar *from) { return (row_t){false, from}; }

INLINE row_t repeat_of(target_t element)
{
    union { VECTOR_T vector; target_t component[sizeof(VECTOR_T) / sizeof(target_t)]; } pattern;
    UNROLLED for (int k = 0; k < sizeof(VECTOR_T) / sizeof(target_t); k++)
        pattern.component[k] = element;
    return (row_t){true, 0, pattern.vector};
}

INLINE VECTOR_T vector_at(row_t row, index_t byte)
{
    return row.repeats ? row.pattern : ((global const unaligned_t *)(row.from + byte))->vector;
}

INLINE void write_vector(global uchar *to, row_t row, index_t byte)
{
#if NON_TEMPORAL
    __builtin_nontemporal_store(vector_at(row, byte), (global VECTOR_T *)(to + byte));
#else
    ((global unaligned_t *)(to + byte))->vector = vector_at(row, byte);
#endif
}

INLINE void write_row(global uchar *to, row_t row, index_t bytes)
{
    const index_t last = ONE_VECTOR ? 0 : bytes - VECTOR_BYTES;
    ROLLED for (index_t byte = 0; byte < last; byte += VECTOR_BYTES) write_vector(to, row, byte);
    write_vector(to, row, last);
}

// Moves `bytes` of the row at `at`, starting `skipped` bytes in.
INLINE void move_row(context_t c, position_t at, index_t skipped, index_t bytes)
{
    global uchar *to = (global uchar *)(c.target + at.of[AT_target]) + skipped;
    global const target_t *from = c.source + at.of[AT_source];
#if GATHERS
    const entry_t entry = look_up(c, load(c, at));
    from += entry.offset;
    if (!entry.found) {
        write_row(to, repeat_of(fill_value(c)), bytes);
        return;
    }
#endif
    write_row(to, SPLAT ? repeat_of(*from) : copy_of((global const uchar *)from + skipped), bytes);
}

#if AHEAD
INLINE void prefetch_row(context_t c, position_t at, index_t skipped, index_t bytes)
{
    global const target_t *row = c.source + at.of[AT_source] + likely_offset(c, load(c, at));
    if (ONE_VECTOR)
        prefetch_line(row);
    else
        prefetch_bytes((global const uchar *)row + skipped, min(bytes, (index_t)MOST_PREFETCHED));
}
#endif

KERNEL move_rows_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const position_t stride = inner_stride(p.axes[0]);
    const index_t first = get_global_id(1) * p.chunk, end = min(first + p.chunk, p.rows);
    const index_t skipped = ONE_VECTOR ? 0 : get_global_id(0) * p.segment_bytes;
    const bool last_segment = get_global_id(0) == get_global_size(0) - 1;
    const index_t bytes = last_segment ? p.row_bytes - skipped : p.segment_bytes;

    FOR_EACH_RUN(run, p.axes, RANK(p.axes), first, end) {
        index_t row = 0;
#if NEXT_TABLE_EVERY
        global const target_t *next = c.source + advance(run.at, p.axes[1].stride, 1).of[AT_source];
        ROLLED for (; row + NEXT_TABLE_EVERY <= run.length; row += NEXT_TABLE_EVERY) {
            prefetch_line((global const uchar *)next + (row * p.next_table_rate >> 8));
            UNROLLED for (int k = 0; k < NEXT_TABLE_EVERY; k++)
                move_row(c, advance(run.at, stride, row + k), skipped, bytes);
        }
#elif AHEAD
        for (; row + AHEAD < run.length; row++) {
            prefetch_row(c, advance(run.at, stride, row + AHEAD), skipped, bytes);
            move_row(c, advance(run.at, stride, row), skipped, bytes);
        }
#endif
        ROLLED for (; row < run.length; row++)
            move_row(c, advance(run.at, stride, row), skipped, bytes);
    }
}
