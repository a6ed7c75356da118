// The nest of a transposing map, cut into square tiles. The output is contiguous along one axis,
// and the main input along another.
//
// TILE             a tile's side
// p.written        the axis along which the output is contiguous
// p.read           the axis along which the input is
// p.tiles          the nest of tiles. Its first two axes step from tile to tile along those two
// p.tile_count     the steps in that nest

#include "generated.cl"

typedef struct {
    position_t corner;
    index_t written_left, read_left; // from the corner to the end of each axis
} tile_t;

INLINE tile_t find_tile(const params_t *p, index_t index)
{
    const index_t strip = quotient(index, p->tiles[0].extent);
    const index_t plane = quotient(strip, p->tiles[1].extent);
    return (tile_t){
        locate(origin(), p->tiles, RANK(p->tiles), index),
        p->written.extent.value - (index - strip * p->tiles[0].extent.value) * TILE,
        p->read.extent.value - (strip - plane * p->tiles[1].extent.value) * TILE,
    };
}
