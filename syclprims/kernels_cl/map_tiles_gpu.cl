// A transposing map on a GPU. A group reads a square tile along the axis where the input is
// contiguous, turns it in local memory, and writes it along the axis where the output is.
//
// RANK  axes in the nest of tiles, whose first two step from tile to tile
// TILE  the tile's side, which divides GROUP
// Hook: outputs_t map(context_t, inputs_t, position_t)

#include "lib/operands.cl"
#include "<hooks>"

typedef struct {
    bindings_t bindings;
    axis_t tiles[RANK];
    axis_t written, read; // ACCESS describes `read`
    index_t count;        // of tiles
} params_t;

#define LINES (GROUP / TILE) // that a group covers at once

KERNEL map_tiles_gpu(POINTERS const params_t p)
{
    BIND(c, p);
    local outputs_t tile[TILE][TILE + 1]; // the extra column spreads a column over the banks
    const int across = get_local_id(0) % TILE, down = get_local_id(0) / TILE;

    FOR_EACH_GROUP(index, p.count) {
        const position_t corner = locate(origin(), p.tiles, RANK, index);
        const index_t strip = quotient(index, p.tiles[0].extent);
        const index_t plane = quotient(strip, p.tiles[1].extent);
        const index_t written_left =
            p.written.extent.value - (index - strip * p.tiles[0].extent.value) * TILE;
        const index_t read_left =
            p.read.extent.value - (strip - plane * p.tiles[1].extent.value) * TILE;

        const position_t from = moved(moved(corner, known_stride(p.read), across), p.written.stride, down);
        UNROLLED for (int line = 0; line < TILE; line += LINES)
            if (across < read_left && down + line < written_left) {
                const position_t at = moved(from, p.written.stride, line);
                tile[down + line][across] = map(c, load(c, at), at);
            }
        barrier(CLK_LOCAL_MEM_FENCE);

        const position_t to = moved(moved(corner, p.written.stride, across), p.read.stride, down);
        UNROLLED for (int line = 0; line < TILE; line += LINES)
            if (across < written_left && down + line < read_left)
                store(c, moved(to, p.read.stride, line), tile[across][down + line]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
