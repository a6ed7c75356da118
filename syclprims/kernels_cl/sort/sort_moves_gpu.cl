// Moves the entries for a pass of the radix sort on a GPU. One group takes one part, a tile at a
// time, and has a work-item for each digit. It sorts a tile in local memory, so that entries with
// one digit go out as one run.
//
// Each band of 32 work-items has a stretch of the tile, and ranks 32 keys of it in a round. Each
// work-item sets its bit in a mask for its digit. The bits below its own are then the keys that
// come before it: if lanes 1, 4 and 6 have the same digit, the mask is 1010010, and lane 6 counts
// two.
//
// HELD  rounds in a tile
// `counts` has the running sums of what sort_counts_gpu.cl wrote.
// radix.cl describes the parameters.

#include "sort/radix.cl"
#include "include/group_scan.cl"

#define BANDS (GROUP_SIZE / 32)
#define TILE (HELD * GROUP_SIZE)
#define EACH_HELD(n) UNROLLED for (int n = 0; n < HELD; n++)

// Gives each key the number of earlier ones with its digit in its band, and counts them all.
INLINE void rank_in_band(local uint *masks, local ushort *counts, const int *digits, int *ranks)
{
    const uint own_bit = 1u << get_local_id(0) % 32;
    EACH_HELD(n) {
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_or(masks + digits[n], own_bit);
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint peers = masks[digits[n]];
        ranks[n] = counts[digits[n]] + popcount(peers & (own_bit - 1));
        barrier(CLK_LOCAL_MEM_FENCE);
        if (peers / 2 < own_bit) masks[digits[n]] = 0, counts[digits[n]] = ranks[n] + 1;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

KERNEL sort_moves_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local union {
        uint masks[BANDS][GROUP_SIZE];
        struct { keys_t keys[TILE]; word_t order[MOVES_ORDER ? TILE : 1]; } sorted;
    } staged;
    local ushort counts[BANDS][GROUP_SIZE];
    local word_t shifts[GROUP_SIZE], shared[SCAN_WORDS];
    const int item = get_local_id(0), band = item / 32;

    FOR_EACH_GROUP(task, p.tasks) {
        const part_t part = find_part(&p, task);
        const index_t start = part.start, end = part.end;
        global const word_t *sums = c.counts + (part.row * GROUP_SIZE + item) * p.parts.value;
        word_t cursor = part.row_start + sum_before(shared, sums[p.parts.value - 1]);
        cursor += part.number ? sums[part.number - 1] : 0;

        ROLLED for (index_t tile = start; tile < end; tile += TILE) {
            // Places past the end take the highest digit, and so stay at the end.
            const index_t first = tile + band * 32 * HELD + item % 32;
            keys_t keys[HELD];
            word_t order[HELD];
            int digits[HELD], ranks[HELD];
            LOAD_KEYS(keys, min(first + 32 * n, end - 1))
            EACH_HELD(n) order[n] = entry_at(c, part, min(first + 32 * n, end - 1), p.shift == 0);
            EACH_HELD(n) digits[n] = first + 32 * n < end ? digit_of(&p, keys[n]) : GROUP_SIZE - 1;
            UNROLLED for (int k = 0; k < BANDS; k++) staged.masks[k][item] = counts[k][item] = 0;
            rank_in_band(staged.masks[band], counts[band], digits, ranks);

            int in_bands[BANDS], in_tile = 0;
            UNROLLED for (int k = 0; k < BANDS; k++) in_tile += in_bands[k] = counts[k][item];
            int before = sum_before(shared, in_tile);
            shifts[item] = cursor - before;
            cursor += in_tile;
            UNROLLED for (int k = 0; k < BANDS; k++)
                counts[k][item] = before, before += in_bands[k];
            barrier(CLK_LOCAL_MEM_FENCE);

            EACH_HELD(n) {
                const int place = counts[band][digits[n]] + ranks[n];
                staged.sorted.keys[place] = keys[n];
                if (MOVES_ORDER) staged.sorted.order[place] = order[n];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            EACH_HELD(n) {
                const int place = n * GROUP_SIZE + item;
                if (tile + place >= end) continue;
                const keys_t key = staged.sorted.keys[place];
                const word_t to = shifts[digit_of(&p, key)] + place;
                put_entry(c, to, key, MOVES_ORDER ? staged.sorted.order[place] : 0);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
}
