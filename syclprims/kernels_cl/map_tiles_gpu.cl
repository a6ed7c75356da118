// A transposing map on a GPU. A group reads a square tile along the axis where the input is
// contiguous, turns it in local memory, and writes it along the axis where the output is.
// TILE divides GROUP, and ACCESS describes the axis that is read.
//
// Hook: outputs_t map(context_t, inputs_t, position_t)

#include "lib/operands.cl"
#include "lib/tiles.cl"
#include "<hooks>"

typedef struct {
    bindings_t bindings;
    tiling_t tiling;
    index_t count; // of tiles
} params_t;

#define LINES (GROUP / TILE) // that a group covers at once

KERNEL map_tiles_gpu(POINTERS const params_t p)
{
    BIND(c, p);
    local outputs_t turned[TILE][TILE + 1]; // the extra column spreads a column over the banks
    const int across = get_local_id(0) % TILE, down = get_local_id(0) / TILE;
    const position_t read = known_stride(p.tiling.read), written = p.tiling.written.stride;

    FOR_EACH_GROUP(index, p.count) {
        const tile_t tile = find_tile(&p.tiling, index);

        const position_t from = moved(moved(tile.corner, read, across), written, down);
        UNROLLED for (int line = 0; line < TILE; line += LINES)
            if (across < tile.read_left && down + line < tile.written_left) {
                const position_t at = moved(from, written, line);
                turned[down + line][across] = map(c, load(c, at), at);
            }
        barrier(CLK_LOCAL_MEM_FENCE);

        const position_t to = moved(moved(tile.corner, written, across), read, down);
        UNROLLED for (int line = 0; line < TILE; line += LINES)
            if (across < tile.written_left && down + line < tile.read_left)
                store(c, moved(to, read, line), turned[across][down + line]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
