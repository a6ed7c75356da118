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

// The keys and then their numbers pass through the same memory, so that a tile can be larger.
typedef union {
    uint masks[2][BANDS][GROUP_SIZE];
    keys_t keys[TILE];
    word_t order[MOVES_ORDER ? TILE : 1];
} staged_t;

// Gives each key the number of earlier ones with its digit in its band, and counts them all. Rounds
// take turns with two sets of masks, so one is cleared while the other is filled.
INLINE void rank_in_band(local staged_t *staged, local ushort *counts, const int *digits,
                         int *ranks)
{
    const uint own_bit = 1u << get_local_id(0) % 32;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_HELD(n) {
        local uint *mask = staged->masks[n % 2][get_local_id(0) / 32] + digits[n];
        atomic_or(mask, own_bit);
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint peers = *mask;
        ranks[n] = counts[digits[n]] + popcount(peers & (own_bit - 1));
        barrier(CLK_LOCAL_MEM_FENCE);
        if (peers / 2 < own_bit) *mask = 0, counts[digits[n]] = ranks[n] + 1;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// For a row whose keys all have one digit, as small integers do in the last passes.
INLINE void copy_part(context_t c, const params_t p, part_t part)
{
    ROLLED for (index_t first = part.start + get_local_id(0); first < part.end; first += TILE) {
        keys_t keys[HELD];
        word_t order[HELD];
        LOAD_KEYS(keys, min(first + n * GROUP_SIZE, part.end - 1))
        EACH_HELD(n)
            order[n] = entry_at(c, part, min(first + n * GROUP_SIZE, part.end - 1), p.shift == 0);
        EACH_HELD(n) if (first + n * GROUP_SIZE < part.end)
            put_entry(c, first + n * GROUP_SIZE, keys[n], order[n]);
    }
}

KERNEL sort_moves_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local staged_t staged;
    local ushort counts[BANDS][GROUP_SIZE];
    local word_t shifts[GROUP_SIZE], shared[SCAN_WORDS];
    local int has_one_digit;
    const int item = get_local_id(0), band = item / 32;

    FOR_EACH_GROUP(task, p.tasks) {
        const part_t part = find_part(&p, task);
        global const word_t *sums = c.counts + (part.row * GROUP_SIZE + item) * p.parts.value;
        const word_t in_row = sums[p.parts.value - 1], before_digit = sum_before(shared, in_row);
        word_t cursor = part.row_start + before_digit + (part.number ? sums[part.number - 1] : 0);
        if (in_row && !before_digit) has_one_digit = in_row == p.entries;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (has_one_digit) {
            copy_part(c, p, part);
            continue;
        }

        ROLLED for (index_t tile = part.start; tile < part.end; tile += TILE) {
            // Places past the end take the highest digit, and so stay at the end.
            const index_t first = tile + band * 32 * HELD + item % 32, last = part.end - 1;
            keys_t keys[HELD];
            int digits[HELD], ranks[HELD];
            LOAD_KEYS(keys, min(first + 32 * n, last))
            EACH_HELD(n)
                digits[n] = first + 32 * n <= last ? digit_of(&p, keys[n]) : GROUP_SIZE - 1;
            UNROLLED for (int k = 0; k < BANDS; k++)
                staged.masks[0][k][item] = staged.masks[1][k][item] = counts[k][item] = 0;
            rank_in_band(&staged, counts[band], digits, ranks);

            int in_bands[BANDS], in_tile = 0;
            UNROLLED for (int k = 0; k < BANDS; k++) in_tile += in_bands[k] = counts[k][item];
            int before = sum_before(shared, in_tile);
            shifts[item] = cursor - before;
            cursor += in_tile;
            UNROLLED for (int k = 0; k < BANDS; k++)
                counts[k][item] = before, before += in_bands[k];
            barrier(CLK_LOCAL_MEM_FENCE);

            EACH_HELD(n) staged.keys[ranks[n] += counts[band][digits[n]]] = keys[n];
            word_t order[HELD], places[HELD];
            EACH_HELD(n) order[n] = entry_at(c, part, min(first + 32 * n, last), p.shift == 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            EACH_HELD(n) {
                const int place = n * GROUP_SIZE + item;
                const keys_t key = staged.keys[place];
                places[n] = shifts[digit_of(&p, key)] + place;
                if (tile + place <= last) put_key(c, places[n], key);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            if (!MOVES_ORDER) continue;

            EACH_HELD(n) staged.order[ranks[n]] = order[n];
            barrier(CLK_LOCAL_MEM_FENCE);
            EACH_HELD(n) if (tile + n * GROUP_SIZE + item <= last)
                put_order(c, places[n], staged.order[n * GROUP_SIZE + item]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
}
