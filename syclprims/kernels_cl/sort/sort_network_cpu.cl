// Sorts short rows on a CPU. A group is one work-item, and takes a chunk of strips. A strip has a
// row in each lane of a vector, so the network is all `min` and `max`, and has no shuffle. Rows
// that are contiguous are transposed on the way in and out, a square at a time.
//
// LANES, VECTOR_T   rows in a strip, and a vector of that many words
// READS_ACROSS, WRITES_ACROSS   whether a strip's rows are neighbours in the source, or the target
// p.rows, p.along   the nest from row to row, and the axis along a row
// p.run_rows, p.run_strips   No strip crosses the end of a run of rows. Its last one steps back
// p.strips, p.chunk strips in all, and for each group
// p.row_log2        of a row with its padding
// `tiles` has a tile for each group. words.cl and network.cl describe the other defines.

#include "sort/words.cl"

#define SPACE global
typedef VECTOR_T lanes_t;
typedef VECTOR_T places_t;
#include "sort/network.cl"

#define PRAGMA(text) _Pragma(#text)
#define WHOLE_VECTOR(width) \
    PRAGMA(clang loop vectorize(assume_safety) vectorize_width(width) unroll(disable))
#define EACH_LANE(k) WHOLE_VECTOR(LANES) for (int k = 0; k < LANES; k++)

// Each round unzips pairs of vectors. After log2(LANES) of them, lanes and vectors have swapped.
INLINE void transpose(global lanes_t *square)
{
    lanes_t now[LANES], next[LANES];
    UNROLLED for (int k = 0; k < LANES; k++) now[k] = square[k];
    UNROLLED for (int round = 1; round < LANES; round *= 2) {
        UNROLLED for (int k = 0; k < LANES / 2; k++) {
            next[k] = (lanes_t)(now[2 * k].even, now[2 * k + 1].even);
            next[k + LANES / 2] = (lanes_t)(now[2 * k].odd, now[2 * k + 1].odd);
        }
        UNROLLED for (int k = 0; k < LANES; k++) now[k] = next[k];
    }
    UNROLLED for (int k = 0; k < LANES; k++) square[k] = now[k];
}

INLINE global word_t *words_at(global lanes_t *vectors, int number)
{
    return (global word_t *)(vectors + SLOT(number));
}

INLINE void read_strip(context_t c, const position_t *rows, position_t stride, int length,
                       global lanes_t *words)
{
    const index_t step = stride.of[AT_source];
    if (READS_ACROSS) {
        SCALAR_LOOP for (int place = 0; place < length; place++) {
            global const source_t *from = c.source + rows[0].of[AT_source] + place * step;
            EACH_LANE(k) words_at(words, place)[k] = word_of(from[k], place);
        }
        return;
    }
    const int whole = length & -LANES;
    SCALAR_LOOP for (int lane = 0; lane < LANES; lane++) {
        global const source_t *from = c.source + rows[lane].of[AT_source];
        SCALAR_LOOP for (int first = 0; first < whole; first += LANES)
            EACH_LANE(k)
                words_at(words, first + lane)[k] = word_of(from[(first + k) * step], first + k);
        if (whole < length)
            EACH_LANE(k) if (whole + k < length)
                words_at(words, whole + lane)[k] = word_of(from[(whole + k) * step], whole + k);
    }
    SCALAR_LOOP for (int first = 0; first < length; first += LANES) transpose(words + SLOT(first));
}

// Writes the first `count` results of a vector, which are `step` apart. A tied word's element is in
// the row at `from`, or with `apart` of 1 in that row's neighbours, one for each lane.
INLINE void write_vector(global target_t *to, index_t step, global const word_t *words, int count,
                         global const source_t *from, index_t from_step, int apart)
{
    int has_ties = 0;
    EACH_LANE(k) if (k < count) {
        to[k * step] = result_of(words[k]);
        has_ties |= tied_place(words[k]) >= 0;
    }
    if (has_ties)
        SCALAR_LOOP for (int k = 0; k < count; k++)
            if (tied_place(words[k]) >= 0)
                to[k * step] = from[tied_place(words[k]) * from_step + k * apart];
}

INLINE void write_strip(context_t c, const params_t *p, const position_t *rows, position_t stride,
                        int length, global lanes_t *words)
{
    const index_t step = stride.of[AT_target], from_step = stride.of[AT_source];
    if (WRITES_ACROSS) {
        SCALAR_LOOP for (int place = 0; place < length; place++)
            write_vector(c.target + rows[0].of[AT_target] + place * step, 1, words_at(words, place),
                         LANES, c.source + rows[0].of[AT_source], from_step,
                         p->rows[0].stride.of[AT_source]);
        return;
    }
    const int whole = length & -LANES;
    SCALAR_LOOP for (int first = 0; first < length; first += LANES) transpose(words + SLOT(first));
    SCALAR_LOOP for (int lane = 0; lane < LANES; lane++) {
        global target_t *to = c.target + rows[lane].of[AT_target];
        global const source_t *from = c.source + rows[lane].of[AT_source];
        SCALAR_LOOP for (int first = 0; first < whole; first += LANES)
            write_vector(to + first * step, step, words_at(words, first + lane), LANES,
                         from, from_step, 0);
        if (whole < length)
            write_vector(to + whole * step, step, words_at(words, whole + lane), length - whole,
                         from, from_step, 0);
    }
}

// How many sets a round needs, if they make blocks of 2^log2 items and only `count` items can move.
INLINE int sets_for(int count, int log2) { return ((count - 1 >> log2) + 1) << log2 >> HELD_LOG2; }

INLINE void sort_tile(tile_t tile, int length, int row_log2)
{
    SCALAR_LOOP for (int set = 0; set < sets_for(length, HELD_LOG2); set++)
        sort_set(tile, set, HELD_LOG2);
    SCALAR_LOOP for (int stage = HELD_LOG2 + 1; stage <= row_log2; stage++) {
        // A last run that has only padding to merge with stays as it is.
        const int merged = sets_for(length - (1 << stage - 1), stage);
        SCALAR_LOOP for (int set = 0; set < merged; set++) merge_set(tile, set, stage, true);
        SCALAR_LOOP for (int left = stage - HELD_LOG2; left > 0; left -= HELD_LOG2) {
            const int sets = min(merged, sets_for(length, max(left, HELD_LOG2)));
            SCALAR_LOOP for (int set = 0; set < sets; set++) merge_set(tile, set, left, false);
        }
    }
}

KERNEL sort_network_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const int length = p.along.extent.value, padded = 1 << p.row_log2;
    const position_t stride = inner_stride(p.along);
    global lanes_t *own = (global lanes_t *)c.tiles + get_group_id(0) * (1 + PAIRS) * SLOT(padded);
    const tile_t tile = {own, own + PAIRS * SLOT(padded)};
    const index_t last = min(((index_t)get_group_id(0) + 1) * p.chunk, p.strips);

    SCALAR_LOOP for (index_t strip = get_group_id(0) * p.chunk; strip < last; strip++) {
        const index_t run = quotient(strip, p.run_strips), last_row = p.run_rows - 1;
        const index_t first =
            min((strip - run * p.run_strips.value) * LANES, max(p.run_rows - LANES, 0L));
        position_t rows[LANES];
        SCALAR_LOOP for (int lane = 0; lane < LANES; lane++)
            rows[lane] =
                locate(origin(), p.rows, RANK(p.rows), run * p.run_rows + min(first + lane, last_row));

        read_strip(c, rows, stride, length, tile.words);
        SCALAR_LOOP for (int place = length; place < padded; place++)
            tile.words[SLOT(place)] = PADDING;
        if (PAIRS) SCALAR_LOOP for (int place = 0; place < padded; place++)
            tile.places[SLOT(place)] = place;
        sort_tile(tile, length, p.row_log2);
        write_strip(c, &p, rows, stride, length, tile.places);
    }
}
