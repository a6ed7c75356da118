// A transposing map on a GPU, through local memory.
//
// One group takes one square tile. It reads the tile along the axis on which the input is
// contiguous, and writes it along the axis on which the output is, so both are coalesced. With a
// tile of 64 and a group of 256, the group covers 4 lines at once, and a work-item 16 elements.
//
// tiles.cl describes the parameters. TILE divides GROUP_SIZE, and the inner axis is `p.read`.
// generated.cl has the functor `map`, and `load` and `store`.

#include "map/tiles.cl"

#define LINES (GROUP_SIZE / TILE) // that a group covers at once

KERNEL map_tiles_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local outputs_t shared[TILE][TILE + 1]; // the extra column avoids bank conflicts
    const int across = get_local_id(0) % TILE, down = get_local_id(0) / TILE;
    const position_t read = inner_stride(p.read), written = p.written.stride;

    FOR_EACH_GROUP(index, p.tile_count) {
        const tile_t tile = find_tile(&p, index);

        const position_t from = advance(advance(tile.corner, read, across), written, down);
        UNROLLED for (int line = 0; line < TILE; line += LINES)
            if (across < tile.read_left && down + line < tile.written_left) {
                const position_t at = advance(from, written, line);
                shared[down + line][across] = map(c, load(c, at), at);
            }
        barrier(CLK_LOCAL_MEM_FENCE);

        const position_t to = advance(advance(tile.corner, written, across), read, down);
        UNROLLED for (int line = 0; line < TILE; line += LINES)
            if (across < tile.written_left && down + line < tile.read_left)
                store(c, advance(to, read, line), shared[across][down + line]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
