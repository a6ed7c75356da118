// A pass of the radix sort in which one work-item takes one part, and groups share nothing. It is
// the one for a CPU.
//
// COUNTS, MOVES  what this launch does. With one part, a launch does both
// ON_CPU         whether the device is one
// `counts` has two tables of digits for each part, its counts and its cursors. If no other launch
// needs them, it has them for each work-item instead. radix.cl describes the parameters.

#include "sort/radix.cl"
#if ON_CPU
#include "include/prefetch.cl"
#endif

// A GPU has no registers for a block, and no vectors within a work-item.
#define BLOCK (ON_CPU ? 64 : 1)
#define EACH_BLOCK(first, part) \
    SCALAR_LOOP for (index_t first = part.start; first < part.end; first += BLOCK)

// The digits of a block are found as vectors. It returns whether they are all the same, as the high
// ones of small integers are.
INLINE bool find_digits(context_t c, const params_t *p, index_t first, int count, bool is_first,
                        keys_t *keys, int *digits)
{
    int any_bits = 0, all_bits = -1;
    VECTOR_LOOP for (int n = 0; n < count; n++) {
        keys[n] = key_at(c, p, first + n, is_first);
        digits[n] = digit_of(p, keys[n]);
        any_bits |= digits[n], all_bits &= digits[n];
    }
    return any_bits == all_bits;
}

INLINE void count_block(context_t c, const params_t *p, index_t first, int count, bool is_first,
                        global word_t *counts)
{
    keys_t keys[BLOCK];
    int digits[BLOCK];
    if (find_digits(c, p, first, count, is_first, keys, digits)) counts[digits[0]] += count;
    else _Pragma("unroll 4") for (int n = 0; n < count; n++) counts[digits[n]]++;
}

// The hardware follows only a few sequences of stores. This halves the time of a long row.
INLINE void prefetch_past(context_t c, index_t place)
{
#if ON_CPU && MOVES_KEYS
    prefetch_line((global uchar *)(c.sorted_keys + place) + CACHE_LINE);
#endif
#if ON_CPU && MOVES_ORDER
    prefetch_line((global uchar *)(c.sorted_order + place) + CACHE_LINE);
#endif
}

INLINE void move_block(context_t c, const params_t *p, part_t part, index_t first, int count,
                       bool is_first, global word_t *cursors)
{
    keys_t keys[BLOCK];
    int digits[BLOCK];
    if (find_digits(c, p, first, count, is_first, keys, digits)) {
        const index_t to = cursors[digits[0]];
        cursors[digits[0]] += count;
        VECTOR_LOOP for (int n = 0; n < count; n++)
            put_entry(c, to + n, keys[n], entry_at(c, part, first + n, is_first));
    } else {
        _Pragma("unroll 4") for (int n = 0; n < count; n++) {
            const index_t to = cursors[digits[n]]++;
            prefetch_past(c, to);
            put_entry(c, to, keys[n], entry_at(c, part, first + n, is_first));
        }
    }
}

INLINE void sort_part(context_t c, const params_t *p, index_t task, bool is_first)
{
    const part_t part = find_part(p, task);
    global word_t *counts = c.counts + (COUNTS && MOVES ? get_global_id(0) : task) * 2 * p->digits;
    if (COUNTS) {
        for (index_t digit = 0; digit < p->digits; digit++) counts[digit] = 0;
        EACH_BLOCK(first, part) {
            if (first + BLOCK <= part.end) count_block(c, p, first, BLOCK, is_first, counts);
            else count_block(c, p, first, part.end - first, is_first, counts);
        }
    }
    if (!MOVES) return;

    global word_t *cursors = counts + p->digits;
    word_t before = part.row_start;
    SCALAR_LOOP for (index_t digit = 0; digit < p->digits; digit++)
        SCALAR_LOOP for (index_t other = 0; other < p->parts.value; other++) {
            if (other == part.number) cursors[digit] = before;
            before += counts[(other - part.number) * 2 * p->digits + digit];
        }
    EACH_BLOCK(first, part) {
        if (first + BLOCK <= part.end) move_block(c, p, part, first, BLOCK, is_first, cursors);
        else move_block(c, p, part, first, part.end - first, is_first, cursors);
    }
}

KERNEL sort_general(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(task, p.tasks) {
        if (p.shift == 0) sort_part(c, &p, task, true);
        else sort_part(c, &p, task, false);
    }
}
