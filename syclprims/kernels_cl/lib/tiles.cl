// The nest of a transposing map, cut into square tiles.
//
// RANK  axes in the nest of tiles, whose first two step from tile to tile
// TILE  a tile's side

#include "lib/nest.cl"

typedef struct {
    axis_t tiles[RANK];
    axis_t written, read; // the output is contiguous along one, and the main input along the other
} tiling_t;

typedef struct {
    position_t corner;
    index_t written_left, read_left; // from the corner to the end of each axis
} tile_t;

INLINE tile_t find_tile(const tiling_t *t, index_t index)
{
    const index_t strip = quotient(index, t->tiles[0].extent);
    const index_t plane = quotient(strip, t->tiles[1].extent);
    return (tile_t){
        locate(origin(), t->tiles, RANK, index),
        t->written.extent.value - (index - strip * t->tiles[0].extent.value) * TILE,
        t->read.extent.value - (strip - plane * t->tiles[1].extent.value) * TILE,
    };
}
