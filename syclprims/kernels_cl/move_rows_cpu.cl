// A copy or gather on a CPU: each work-item moves a long range of rows, or one segment of each if
// rows are few. A row is whole words and then one that overlaps them, so no length needs a tail.
//
// RANK      axes in the nest of rows
// WORD_T    the widest vector that fits in a row
// ONE_WORD  whether a row is exactly one
// SPLAT     whether a row is one source element repeated
// AHEAD     in a gather, how many rows ahead to prefetch, or 0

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
} params_t;

typedef struct __attribute__((packed)) {
    WORD_T value;
} word_t;

#define WORD ((index_t)sizeof(WORD_T))
#define MOST_PREFETCHED 512 // bytes of a row: past them the hardware has seen the stream

INLINE void copy_row(global uchar *to, global const uchar *from, index_t bytes)
{
    const index_t last = ONE_WORD ? 0 : bytes - WORD;
    ROLLED for (index_t byte = 0; byte < last; byte += WORD)
        ((global word_t *)(to + byte))->value = ((global const word_t *)(from + byte))->value;
    ((global word_t *)(to + last))->value = ((global const word_t *)(from + last))->value;
}

INLINE void splat_row(global uchar *to, target_t element, index_t bytes)
{
    union { WORD_T word; target_t lane[sizeof(WORD_T) / sizeof(target_t)]; } pattern;
    UNROLLED for (int lane = 0; lane < sizeof(WORD_T) / sizeof(target_t); lane++)
        pattern.lane[lane] = element;
    const index_t last = ONE_WORD ? 0 : bytes - WORD;
    ROLLED for (index_t byte = 0; byte < last; byte += WORD)
        ((global word_t *)(to + byte))->value = pattern.word;
    ((global word_t *)(to + last))->value = pattern.word;
}

INLINE void move_row(context_t c, position_t at, index_t skipped, index_t bytes)
{
    global uchar *to = (global uchar *)(c.target + at.of[AT_target]) + skipped;
    global const target_t *from = c.source + at.of[AT_source];
#if LOOKUPS
    const entry_t entry = look_up(c, load(c, at));
    from += entry.offset;
#if MODE == FILL
    if (!entry.found) {
        splat_row(to, SCALAR(target_t, c.bindings.scalar[0]), bytes);
        return;
    }
#endif
#endif
    if (SPLAT)
        splat_row(to, *from, bytes);
    else
        copy_row(to, (global const uchar *)from + skipped, bytes);
}

KERNEL move_rows_cpu(POINTERS const params_t p)
{
    BIND(c, p);
    const position_t stride = known_stride(p.axes[0]);
    const index_t first = get_global_id(1) * p.piece, end = min(first + p.piece, p.rows);
    const index_t skipped = ONE_WORD ? 0 : get_global_id(0) * p.segment_bytes;
    const bool last_segment = get_global_id(0) == get_global_size(0) - 1;
    const index_t bytes = last_segment ? p.row_bytes - skipped : p.segment_bytes;

    FOR_EACH_RUN(run, origin(), p.axes, RANK, first, end) {
        index_t row = 0;
#if AHEAD
        for (; row + AHEAD < run.length; row++) {
            const position_t later = moved(run.at, stride, row + AHEAD);
            global const target_t *from =
                c.source + later.of[AT_source] + peek(c, load(c, later)).offset;
            if (ONE_WORD)
                prefetch_line(from);
            else
                prefetch_bytes((global const uchar *)from + skipped, min(bytes, (index_t)MOST_PREFETCHED));
            move_row(c, moved(run.at, stride, row), skipped, bytes);
        }
#endif
        ROLLED for (; row < run.length; row++) move_row(c, moved(run.at, stride, row), skipped, bytes);
    }
}
