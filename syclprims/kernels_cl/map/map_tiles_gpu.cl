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
// A line is padded by one bank of four bytes, which avoids bank conflicts.
#define PITCH (TILE + (int)((sizeof(outputs_t) + 3) / sizeof(outputs_t)))
#define EACH_LINE(line) UNROLLED for (int line = 0; line < TILE; line += LINES)

// `is_whole` is a constant. A whole tile needs no checks, so all its loads are in flight at once.
INLINE void read_tile(context_t c, const params_t *p, tile_t tile, local outputs_t *shared,
                      bool is_whole)
{
    const int across = get_local_id(0) % TILE, down = get_local_id(0) / TILE;
    const position_t read = inner_stride(p->read), written = p->written.stride;
    const position_t from = advance(advance(tile.corner, read, across), written, down);
    EACH_LINE(line)
        if (is_whole || (across < tile.read_left && down + line < tile.written_left)) {
            const position_t at = advance(from, written, line);
            shared[(down + line) * PITCH + across] = map(c, load(c, at), at);
        }
}

INLINE void write_tile(context_t c, const params_t *p, tile_t tile, local const outputs_t *shared,
                       bool is_whole)
{
    const int across = get_local_id(0) % TILE, down = get_local_id(0) / TILE;
    const position_t read = inner_stride(p->read), written = p->written.stride;
    const position_t to = advance(advance(tile.corner, written, across), read, down);
    EACH_LINE(line)
        if (is_whole || (across < tile.written_left && down + line < tile.read_left))
            store(c, advance(to, read, line), shared[across * PITCH + down + line]);
}

KERNEL map_tiles_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local outputs_t shared[TILE * PITCH];
    FOR_EACH_GROUP(index, p.tile_count) {
        const tile_t tile = find_tile(&p, index);
        const bool is_whole = min(tile.read_left, tile.written_left) >= TILE;
        is_whole ? read_tile(c, &p, tile, shared, true) : read_tile(c, &p, tile, shared, false);
        barrier(CLK_LOCAL_MEM_FENCE);
        is_whole ? write_tile(c, &p, tile, shared, true) : write_tile(c, &p, tile, shared, false);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
