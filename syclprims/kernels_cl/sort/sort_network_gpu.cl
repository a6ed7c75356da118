// Sorts short rows on a GPU. One group takes a tile of whole rows into local memory, and each
// work-item takes one set of items in each round of the network.
//
// ROW_LOG2     of a row with its padding
// ACROSS_ROWS  whether neighbours in memory are in different rows
// STAGE_LOOP   UNROLLED, or ROLLED if registers are too few for the addresses of every round
// p.rows, p.along   the nest from row to row, and the axis along a row
// p.row_count, p.tiles
// words.cl and network.cl describe the other defines.

#include "sort/words.cl"

#define SPACE local
typedef word_t lanes_t;
typedef ushort places_t;
#include "sort/network.cl"

#define TILE (HELD * GROUP_SIZE)
#define TILE_ROWS (TILE >> ROW_LOG2)

// A work-item's element number `n` of a tile, for loads and stores.
typedef struct {
    position_t row;
    int place, slot;
    bool is_padding;
} element_t;

INLINE element_t find_element(const params_t *p, index_t tile, int n)
{
    const uint number = n * GROUP_SIZE + get_local_id(0);
    const int own_row = ACROSS_ROWS ? number % TILE_ROWS : number >> ROW_LOG2;
    const int place = ACROSS_ROWS ? number / TILE_ROWS : number % (1 << ROW_LOG2);
    const index_t row = tile * TILE_ROWS + own_row;
    return (element_t){
        locate(origin(), p->rows, RANK(p->rows), min(row, p->row_count - 1)),
        place,
        SLOT(own_row << ROW_LOG2 | place),
        (row >= p->row_count) | (place >= p->along.extent.value),
    };
}

KERNEL sort_network_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local lanes_t words[SLOT(TILE)];
    local places_t places[PAIRS ? SLOT(TILE) : 1];
    const tile_t staged = {words, places};
    const position_t stride = inner_stride(p.along);

    FOR_EACH_GROUP(tile, p.tiles) {
        source_t bits[HELD];
        EACH_HELD(n) {
            const element_t own = find_element(&p, tile, n);
            bits[n] = load(c, advance(own.row, stride, own.is_padding ? 0 : own.place)).source;
        }
        EACH_HELD(n) {
            const element_t own = find_element(&p, tile, n);
            words[own.slot] = own.is_padding ? PADDING : word_of(bits[n], own.place);
            if (PAIRS) places[own.slot] = own.place;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        sort_set(staged, get_local_id(0), ROW_LOG2);
        barrier(CLK_LOCAL_MEM_FENCE);
        STAGE_LOOP for (int stage = HELD_LOG2 + 1; stage <= ROW_LOG2; stage++)
            UNROLLED for (int done = 0; done < ROW_LOG2; done += HELD_LOG2) {
                if (done >= stage) continue;
                merge_set(staged, get_local_id(0), stage - done, done == 0);
                barrier(CLK_LOCAL_MEM_FENCE);
            }

        EACH_HELD(n) {
            const element_t own = find_element(&p, tile, n);
            if (own.is_padding) continue;
            const word_t word = PAIRS ? places[own.slot] : words[own.slot];
            const int tied = tied_place(word);
            c.target[advance(own.row, stride, own.place).of[AT_target]] =
                tied < 0 ? result_of(word) : load(c, advance(own.row, stride, tied)).source;
        }
    }
}
