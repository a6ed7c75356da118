// A copy or a gather on a GPU whose rows have 16 bytes or more, and may start at any address.
//
// One work-item writes one aligned vector of 16 bytes. It loads the two aligned vectors of the
// source that hold those bytes, and shifts them into place. If its vector runs into the next row,
// it does the same there, and joins the two. So odd rows of bytes need no narrow loads.
//
// Rows may be read more than once, too far apart for the cache. The output is then cut into
// replicas, one for each such reading, and work-items take a piece of each replica in turn. For
// `tile(x, 3)`, the three copies of x[:1024] are written together, and x comes from memory once.
//
// SPLAT            whether a row is one source element repeated
// GATHERS          whether each row's source is looked up
// PIECE            vectors in a piece, or 0 if there are no replicas
// p.axes, p.count  the nest, and the elements in it. Axis 0 is a row, and the target is contiguous
// p.items          work-items in all
// p.period         elements in a replica
// p.replicas, p.pieces  replicas that take turns, and pieces in each
//
// generated.cl has the functor `map`, and if GATHERS, `look_up` and `fill_value`.

#include "map/aligned_loads.cl"

#define IN_LINE (8 * IN_VECTOR)

// Two aligned vectors. The one that is wanted starts `skew` elements into them.
typedef struct {
    uint4 low, high;
    int skew;
} window_t;

INLINE window_t repeated(target_t element)
{
    union { uint4 whole; uint four[4]; target_t component[IN_VECTOR]; } vector;
    UNROLLED for (int k = 0; k < IN_VECTOR; k++) SET_COMPONENT(vector, k, target_t, element)
    return (window_t){vector.whole, vector.whole, 0};
}

// Loads components `first` to `end` of the output's vector that starts at element `start`. They
// must lie in one row.
INLINE window_t fetch(context_t c, const params_t *p, index_t start, int first, int end)
{
    const position_t at = locate_inner(origin(), p->axes, RANK(p->axes), start + first);
    index_t offset = at.of[AT_source];
#if GATHERS
    const entry_t entry = look_up(c, load(c, at));
    if (!entry.found) return repeated(fill_value(c));
    offset += entry.offset;
#endif
    if (SPLAT) return repeated(c.source[offset]);

    window_t window = {(uint4)0, (uint4)0, skew_of(c, offset - first)};
    const index_t aligned = offset - first - window.skew;
    if (window.skew + first < IN_VECTOR) window.low = load_aligned(c, p, aligned);
    if (window.skew + end > IN_VECTOR) window.high = load_aligned(c, p, aligned + IN_VECTOR);
    return window;
}

// A shift of up to 15 bytes: by 8, then by 4, and then by what is left.
INLINE uint4 shifted(window_t window)
{
    const uint bytes = window.skew * sizeof(source_t);
    const uint4 a = window.low, b = window.high;
    uint words[8] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
    UNROLLED for (int k = 0; k < 6; k++) words[k] = bytes & 8 ? words[k + 2] : words[k];
    UNROLLED for (int k = 0; k < 5; k++) words[k] = bytes & 4 ? words[k + 1] : words[k];
    UNROLLED for (int k = 0; k < 4; k++)
        words[k] = upsample(words[k + 1], words[k]) >> bytes % 4 * 8;
    return (uint4)(words[0], words[1], words[2], words[3]);
}

// The first `count` elements of `head`, and the rest from `tail`.
INLINE uint4 joined(uint4 head, uint4 tail, int count)
{
    const int4 left = count * 8 * (int)sizeof(source_t) - (int4)(0, 32, 64, 96);
    const int4 bits = clamp(left, (int4)0, (int4)32);
    return bitselect(head, tail, convert_uint4((ulong4)UINT_MAX << convert_ulong4(bits)));
}

// The first element of a work-item's vector, or `p.count` if it has none.
INLINE index_t start_of(const params_t *p, index_t item)
{
#if PIECE
    const index_t turn = (uindex_t)item / PIECE, round = quotient(turn, p->replicas);
    const index_t set = quotient(round, p->pieces), piece = round - set * p->pieces.value;
    const index_t replica = turn + (set - round) * p->replicas.value;
    // Replicas meet at the start of a cache line, so that no line is written in two parts.
    const index_t first = replica * p->period, next = first + p->period;
    const index_t start = (first & -IN_LINE) + (piece * PIECE + (uindex_t)item % PIECE) * IN_VECTOR;
    return next == p->count || start < (next & -IN_LINE) ? start : p->count;
#else
    return item * IN_VECTOR;
#endif
}

KERNEL move_rows_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const index_t start = start_of(&p, item);
        if (start + IN_VECTOR > p.count) { // the output ends within this vector, or before it
            ROLLED for (index_t element = start; element < p.count; element++) {
                const position_t at = locate_inner(origin(), p.axes, RANK(p.axes), element);
                store(c, at, map(c, load(c, at), at));
            }
            continue;
        }
        const index_t row_end = (quotient(start, p.axes[0].extent) + 1) * p.axes[0].extent.value;
        const int in_row = min(row_end - start, (index_t)IN_VECTOR);
        const window_t head = fetch(c, &p, start, 0, in_row);
        uint4 vector;
        if (in_row < IN_VECTOR) {
            const window_t tail = fetch(c, &p, start, in_row, IN_VECTOR);
            vector = joined(shifted(head), shifted(tail), in_row);
        } else {
            vector = shifted(head);
        }
        *(global uint4 *)(c.target + start) = vector;
    }
}
