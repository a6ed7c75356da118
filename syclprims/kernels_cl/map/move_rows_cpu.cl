// A copy or a gather on a CPU, one row at a time.
//
// A group is one work-item, and moves one long chunk of the rows. If rows are long, it moves one
// segment of each. A row is moved as whole vectors, the last of which overlaps the one before, so
// no length needs a scalar tail: 70 bytes are moved at offsets 0, 32 and 38.
//
// VECTOR_T      the widest vector that fits in a row
// ONE_VECTOR    whether a row is exactly one
// SPLAT         whether a row is one source element repeated
// STORES        one of those below
// GATHERS       whether each row's source is looked up
// AHEAD_AXIS    if defined, rows are prefetched `p.ahead` steps ahead along this axis: 0, or 1 if
//               each run picks alike from its own table
// MOST_PREFETCHED  bytes of a row
// NEXT_TABLE    in a gather where each run picks from a small table of its own: after how many
//               rows to prefetch another line of the next run's table, or 0
// p.axes, p.rows  the nest of rows, and the rows in it
// p.chunk       rows for each work-item
// p.batch       rows in the buffer, if STORES is BUFFERED
// p.row_bytes, p.segment_bytes
// p.next_table_rate  bytes of the next table to prefetch for each row, in 256ths
//
// If GATHERS, generated.cl has the functors `look_up`, `likely_offset` and `fill_value`.

#define CACHED 0   // ordinary stores
#define ALIGNED 1  // non-temporal stores of aligned vectors
#define LONG 2     // non-temporal stores of each row's whole lines
#define BUFFERED 3 // a batch of rows is joined in a buffer, and stored from there as one long row
#define BULK 4     // the CPU's own copy, which writes whole lines to the cache without reading them

#if STORES == BUFFERED
#define ROW_SPACE local
#else
#define ROW_SPACE global
#endif
#define SOURCE_SPACE ROW_SPACE
#define BRANCHES_ON_INDEX true

#include "map/non_temporal.cl"
#include "include/runs.cl"

typedef struct __attribute__((packed)) {
    VECTOR_T vector;
} unaligned_t;

#define VECTOR_BYTES ((index_t)sizeof(VECTOR_T))

// What a row is made of: the bytes at `from`, or else `pattern` repeated.
typedef struct {
    bool repeats;
    global const uchar *from;
    VECTOR_T pattern;
} row_t;

INLINE VECTOR_T repeated(target_t element)
{
    union { VECTOR_T vector; target_t component[sizeof(VECTOR_T) / sizeof(target_t)]; } pattern;
    UNROLLED for (int k = 0; k < sizeof(VECTOR_T) / sizeof(target_t); k++)
        pattern.component[k] = element;
    return pattern.vector;
}

INLINE void write_vector(ROW_SPACE uchar *to, row_t row, index_t byte)
{
    const VECTOR_T vector =
        row.repeats ? row.pattern : ((global const unaligned_t *)(row.from + byte))->vector;
#if STORES == ALIGNED
    __builtin_nontemporal_store(vector, (global VECTOR_T *)(to + byte));
#else
    ((ROW_SPACE unaligned_t *)(to + byte))->vector = vector;
#endif
}

INLINE void write_row(ROW_SPACE uchar *to, row_t row, index_t bytes)
{
    const index_t last = ONE_VECTOR ? 0 : bytes - VECTOR_BYTES;
    ROLLED for (index_t byte = 0; byte < last; byte += VECTOR_BYTES) write_vector(to, row, byte);
    write_vector(to, row, last);
}

// Moves `bytes` of the row at `at`, starting `skipped` bytes in. `base` stands for the target.
INLINE void move_row(context_t c, ROW_SPACE target_t *base, position_t at, index_t skipped,
                     index_t bytes)
{
    ROW_SPACE uchar *to = (ROW_SPACE uchar *)(base + at.of[AT_target]) + skipped;
    global const target_t *first = c.source + at.of[AT_source];
#if GATHERS
    const entry_t entry = look_up(c, load(c, at));
    first += entry.offset;
    if (!entry.found) {
        write_row(to, (row_t){true, 0, repeated(fill_value(c))}, bytes);
        return;
    }
#endif
    global const uchar *from = (global const uchar *)first + (SPLAT ? 0 : skipped);
    const row_t row = {SPLAT, from, SPLAT ? repeated(*first) : (VECTOR_T)0};
#if STORES == LONG
    copy_non_temporal(to, from, !SPLAT, row.pattern, bytes);
#elif STORES == BULK
    __builtin_memcpy(to, from, bytes);
#else
    write_row(to, row, bytes);
#endif
}

#ifdef AHEAD_AXIS
INLINE void prefetch_row(context_t c, position_t at, index_t skipped, index_t bytes)
{
    global const target_t *row = c.source + at.of[AT_source];
#if GATHERS
    row += likely_offset(c, load(c, at));
#endif
    if (ONE_VECTOR)
        prefetch_line(row);
    else
        prefetch_bytes((global const uchar *)row + skipped, min(bytes, (index_t)MOST_PREFETCHED));
}
#endif

INLINE void move_rows(context_t c, const params_t *p, ROW_SPACE target_t *base, index_t first,
                      index_t end)
{
    const position_t stride = inner_stride(p->axes[0]);
    const index_t skipped = ONE_VECTOR ? 0 : get_global_id(1) * p->segment_bytes;
    const bool last_segment = get_global_id(1) == get_global_size(1) - 1;
    const index_t bytes = last_segment ? p->row_bytes - skipped : p->segment_bytes;

    FOR_EACH_RUN(run, p->axes, RANK(p->axes), first, end) {
        index_t row = 0;
#if NEXT_TABLE
        const position_t next_run = advance(run.at, p->axes[1].stride, 1);
        global const uchar *next = (global const uchar *)(c.source + next_run.of[AT_source]);
        ROLLED for (; row + NEXT_TABLE <= run.length; row += NEXT_TABLE) {
            prefetch_line(next + ((run.column + row) * p->next_table_rate >> 8));
            UNROLLED for (int k = 0; k < NEXT_TABLE; k++)
                move_row(c, base, advance(run.at, stride, row + k), skipped, bytes);
        }
#elif defined(AHEAD_AXIS)
        const position_t ahead = advance(run.at, AHEAD_AXIS ? p->axes[1].stride : stride, p->ahead);
        const index_t left = p->axes[0].extent.value - run.column; // no index is read past these
        const index_t prefetching = min(run.length, AHEAD_AXIS ? left : left - p->ahead);
        for (; row < prefetching; row++) {
            prefetch_row(c, advance(ahead, stride, row), skipped, bytes);
            move_row(c, base, advance(run.at, stride, row), skipped, bytes);
        }
#endif
        SCALAR_LOOP for (; row < run.length; row++)
            move_row(c, base, advance(run.at, stride, row), skipped, bytes);
    }
}

KERNEL move_rows_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const index_t first = get_global_id(0) * p.chunk, end = min(first + p.chunk, p.rows);
#if STORES == BUFFERED // the target is contiguous
    local uint8 buffer[BUFFER_BYTES / sizeof(uint8)];
    for (index_t row = first; row < end; row += p.batch) {
        const index_t rows = min(p.batch, end - row), start = row * p.row_bytes;
        move_rows(c, &p, (local target_t *)((local uchar *)buffer - start), row, row + rows);
        copy_non_temporal((global uchar *)c.target + start, (local uchar *)buffer, 1, 0,
                          rows * p.row_bytes);
    }
#else
    move_rows(c, &p, c.target, first, end);
#endif
}
