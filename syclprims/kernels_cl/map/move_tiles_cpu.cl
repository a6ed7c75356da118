// A transposing copy or gather on a CPU.
//
// A group is one work-item, and takes a chunk of tiles, each of which fits in the cache. It
// transposes a tile in registers, in blocks of 8 x 8: a tile of 64 is 64 such blocks.
//
// ROW_T    a vector of eight elements
// p.chunk  tiles for each work-item
// tiles.cl and corners.cl describe the other parameters.

#include "map/corners.cl"
#include "map/tiles.cl"
#include "include/prefetch.cl"

// Separating the even elements from the odd, three times over, transposes 8 x 8.
INLINE void transpose_block(global target_t *to, index_t to_pitch, global const target_t *from,
                            index_t from_pitch)
{
    ROW_T rows[8], shuffled[8];
    UNROLLED for (int row = 0; row < 8; row++) rows[row] = vload8(0, from + row * from_pitch);
    UNROLLED for (int round = 0; round < 3; round++) {
        UNROLLED for (int pair = 0; pair < 4; pair++) {
            shuffled[pair] = (ROW_T)(rows[2 * pair].even, rows[2 * pair + 1].even);
            shuffled[pair + 4] = (ROW_T)(rows[2 * pair].odd, rows[2 * pair + 1].odd);
        }
        UNROLLED for (int row = 0; row < 8; row++) rows[row] = shuffled[row];
    }
    UNROLLED for (int row = 0; row < 8; row++) vstore8(rows[row], 0, to + row * to_pitch);
}

KERNEL move_tiles_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const index_t to_pitch = p.read.stride.of[AT_target];
    const index_t from_pitch = p.written.stride.of[AT_source];
    const index_t first = get_global_id(0) * p.chunk, end = min(first + p.chunk, p.tile_count);

    for (index_t index = first; index < end; index++) {
        const tile_t tile = find_tile(&p, index);
        global target_t *to = c.target + tile.corner.of[AT_target];
        global const target_t *from = source_of(c, tile.corner);
        // The last tile of an axis takes the remainder too, and its last block steps back to
        // overlap the one before. So the overlap stays within one work-item.
        const index_t width = tile.written_left < 2 * TILE ? tile.written_left : TILE;
        const index_t height = tile.read_left < 2 * TILE ? tile.read_left : TILE;
        // Rows this short end before the hardware prefetcher has found them.
        const position_t next = find_tile(&p, min(index + 1, end - 1)).corner;
        global const target_t *next_from = source_of(c, next);
        const index_t rows_in_band = (width + height / 8 - 1) / (height / 8);

        for (index_t down = 0, fetched = 0; down < height; down += 8) {
            for (const index_t due = min(fetched + rows_in_band, width); fetched < due; fetched++)
                prefetch_bytes(next_from + fetched * from_pitch, height * sizeof(target_t));
            const index_t y = min(down, height - 8);
            for (index_t row = y; row < y + 8; row++)
                prefetch_bytes(c.target + next.of[AT_target] + row * to_pitch,
                               width * sizeof(target_t));
            for (index_t across = 0; across < width; across += 8) {
                const index_t x = min(across, width - 8);
                transpose_block(to + y * to_pitch + x, to_pitch, from + x * from_pitch + y,
                                from_pitch);
            }
        }
    }
}
