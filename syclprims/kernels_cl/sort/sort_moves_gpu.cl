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
// common.cl describes the parameters.

#include "sort/common.cl"

#define BANDS (GROUP_SIZE / 32)
#define TILE (HELD * GROUP_SIZE)
#define EACH_HELD(n) UNROLLED for (int n = 0; n < HELD; n++)
#define SCAN_WIDTH 16

// The sum of `value` over the work-items before this one. A barrier must come between two calls.
INLINE word_t sum_before(local word_t *shared, word_t value)
{
    const int item = get_local_id(0), own = item % SCAN_WIDTH, row = item / SCAN_WIDTH;
    shared[item] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    word_t sum = 0;
    UNROLLED for (int k = 0; k < SCAN_WIDTH - 1; k++) sum += k < own ? shared[item - own + k] : 0;
    if (own == SCAN_WIDTH - 1) shared[GROUP_SIZE + row] = sum + value;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED for (int k = 0; k < GROUP_SIZE / SCAN_WIDTH - 1; k++)
        sum += k < row ? shared[GROUP_SIZE + k] : 0;
    return sum;
}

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
        struct { word_t keys[TILE], order[TILE]; } sorted;
    } staged;
    local ushort counts[BANDS][GROUP_SIZE];
    local word_t shifts[GROUP_SIZE], shared[GROUP_SIZE + GROUP_SIZE / SCAN_WIDTH];
    const int item = get_local_id(0), band = item / 32;

    FOR_EACH_GROUP(part, p.parts) {
        global const word_t *sums = c.counts + item * p.parts;
        word_t cursor = sum_before(shared, sums[p.parts - 1]) + (part ? sums[part - 1] : 0);
        const index_t start = part * p.part_entries, end = min(start + p.part_entries, p.entries);

        ROLLED for (index_t tile = start; tile < end; tile += TILE) {
            // Places past the end take the highest digit, and so stay at the end.
            const index_t first = tile + band * 32 * HELD + item % 32;
            word_t keys[HELD], order[HELD];
            int digits[HELD], ranks[HELD];
            LOAD_KEYS(keys, min(first + 32 * n, end - 1))
            EACH_HELD(n) order[n] = entry_at(c, min(first + 32 * n, end - 1), p.shift == 0);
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
                staged.sorted.order[place] = order[n];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            EACH_HELD(n) {
                const int place = n * GROUP_SIZE + item;
                if (tile + place >= end) continue;
                const word_t key = staged.sorted.keys[place];
                const word_t to = shifts[digit_of(&p, key)] + place;
                c.sorted_keys[to] = key;
                c.sorted_order[to] = staged.sorted.order[place];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
}
