// A copy or gather on a CPU: each work-item moves a long range of rows, or one segment of each if
// rows are few. A row is whole words and then one that overlaps them, so no length needs a tail.
//
// RANK       axes in the nest of rows
// WORD_T     the widest vector that fits in a row
// ONE_WORD   whether a row is exactly one
// SPLAT      whether a row is one source element repeated
// STREAM     whether to store past the cache, which needs every word to be aligned
// AHEAD      in a gather from a large table: how many rows ahead to prefetch, or 0
// WARM_NEXT  in a gather where each run picks from a small table of its own: how many rows to move
//            for each line of the next run's table that is prefetched, or 0

#include "lib/operands.cl"
#include "lib/runs.cl"
#if LOOKUPS
#include "lib/lookup.cl"
#include "lib/prefetch.cl"
#endif

typedef struct {
    bindings_t bindings;
    axis_t axes[RANK];
    index_t rows, piece; // in all, and for each work-item
    index_t row_bytes, segment_bytes;
    index_t warm_rate; // bytes of the next table for each row, in 256ths
} params_t;

typedef struct __attribute__((packed)) {
    WORD_T word;
} unaligned_t;

#define WORD ((index_t)sizeof(WORD_T))
#define MOST_PREFETCHED 512 // bytes of a row: past them the hardware has seen the stream

// What a row is made of: the bytes at `from`, or else `pattern` repeated.
typedef struct {
    bool repeats;
    global const uchar *from;
    WORD_T pattern;
} row_t;

INLINE row_t copy_of(global const uchar *from) { return (row_t){false, from}; }

INLINE row_t repeat_of(target_t element)
{
    union { WORD_T word; target_t lane[sizeof(WORD_T) / sizeof(target_t)]; } pattern;
    UNROLLED for (int lane = 0; lane < sizeof(WORD_T) / sizeof(target_t); lane++)
        pattern.lane[lane] = element;
    return (row_t){true, 0, pattern.word};
}

INLINE WORD_T word_at(row_t row, index_t byte)
{
    return row.repeats ? row.pattern : ((global const unaligned_t *)(row.from + byte))->word;
}

INLINE void write_word(global uchar *to, row_t row, index_t byte)
{
#if STREAM
    __builtin_nontemporal_store(word_at(row, byte), (global WORD_T *)(to + byte));
#else
    ((global unaligned_t *)(to + byte))->word = word_at(row, byte);
#endif
}

INLINE void write_row(global uchar *to, row_t row, index_t bytes)
{
    const index_t last = ONE_WORD ? 0 : bytes - WORD;
    ROLLED for (index_t byte = 0; byte < last; byte += WORD) write_word(to, row, byte);
    write_word(to, row, last);
}

INLINE void move_row(context_t c, position_t at, index_t skipped, index_t bytes)
{
    global uchar *to = (global uchar *)(c.target + at.of[AT_target]) + skipped;
    global const target_t *from = c.source + at.of[AT_source];
#if LOOKUPS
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
    if (ONE_WORD)
        prefetch_line(row);
    else
        prefetch_bytes((global const uchar *)row + skipped, min(bytes, (index_t)MOST_PREFETCHED));
}
#endif

KERNEL move_rows_cpu(POINTERS const params_t p)
{
    BIND(c, p);
    const position_t stride = known_stride(p.axes[0]);
    const index_t first = get_global_id(1) * p.piece, end = min(first + p.piece, p.rows);
    const index_t skipped = ONE_WORD ? 0 : get_global_id(0) * p.segment_bytes;
    const bool last_segment = get_global_id(0) == get_global_size(0) - 1;
    const index_t bytes = last_segment ? p.row_bytes - skipped : p.segment_bytes;

    FOR_EACH_RUN(run, p.axes, RANK, first, end) {
        index_t row = 0;
#if WARM_NEXT
        global const target_t *next = c.source + moved(run.at, p.axes[1].stride, 1).of[AT_source];
        ROLLED for (; row + WARM_NEXT <= run.length; row += WARM_NEXT) {
            prefetch_line((global const uchar *)next + (row * p.warm_rate >> 8));
            UNROLLED for (int k = 0; k < WARM_NEXT; k++)
                move_row(c, moved(run.at, stride, row + k), skipped, bytes);
        }
#elif AHEAD
        for (; row + AHEAD < run.length; row++) {
            prefetch_row(c, moved(run.at, stride, row + AHEAD), skipped, bytes);
            move_row(c, moved(run.at, stride, row), skipped, bytes);
        }
#endif
        ROLLED for (; row < run.length; row++)
            move_row(c, moved(run.at, stride, row), skipped, bytes);
    }
}
