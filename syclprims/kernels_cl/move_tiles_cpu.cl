// A transposing copy on a CPU: each work-item takes a range of tiles that fit in the cache, and
// turns them in registers, eight by eight.
//
// ROW_T  a vector of eight elements

#include "lib/operands.cl"
#include "lib/tiles.cl"

typedef struct {
    bindings_t bindings;
    tiling_t tiling;
    index_t count, piece; // tiles in all, and for each work-item
} params_t;

// Three rounds of dealing even and odd elements apart make a transpose.
INLINE void turn_block(global target_t *to, index_t to_pitch, global const target_t *from,
                       index_t from_pitch)
{
    ROW_T rows[8], dealt[8];
    UNROLLED for (int row = 0; row < 8; row++) rows[row] = vload8(0, from + row * from_pitch);
    UNROLLED for (int round = 0; round < 3; round++) {
        UNROLLED for (int pair = 0; pair < 4; pair++) {
            dealt[pair] = (ROW_T)(rows[2 * pair].even, rows[2 * pair + 1].even);
            dealt[pair + 4] = (ROW_T)(rows[2 * pair].odd, rows[2 * pair + 1].odd);
        }
        UNROLLED for (int row = 0; row < 8; row++) rows[row] = dealt[row];
    }
    UNROLLED for (int row = 0; row < 8; row++) vstore8(rows[row], 0, to + row * to_pitch);
}

KERNEL move_tiles_cpu(POINTERS const params_t p)
{
    BIND(c, p);
    const index_t to_pitch = p.tiling.read.stride.of[AT_target];
    const index_t from_pitch = p.tiling.written.stride.of[AT_source];
    const index_t first = get_global_id(0) * p.piece, end = min(first + p.piece, p.count);

    for (index_t index = first; index < end; index++) {
        const tile_t tile = find_tile(&p.tiling, index);
        // A ragged tile's last block steps back to overlap its neighbour. The last tile of an axis
        // takes the remainder too, so the overlap stays within one work-item.
        const index_t width = tile.written_left < 2 * TILE ? tile.written_left : TILE;
        const index_t height = tile.read_left < 2 * TILE ? tile.read_left : TILE;
        for (index_t down = 0; down < height; down += 8)
            for (index_t across = 0; across < width; across += 8) {
                const index_t y = min(down, height - 8), x = min(across, width - 8);
                turn_block(c.target + tile.corner.of[AT_target] + y * to_pitch + x, to_pitch,
                           c.source + tile.corner.of[AT_source] + x * from_pitch + y, from_pitch);
            }
    }
}
