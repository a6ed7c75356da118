// A pass of the radix sort in which one work-item takes one part, and groups share nothing. It is
// the one for a CPU.
//
// COUNTS, MOVES  what this launch does. With one part, a launch does both
// `counts` has a row of digits for each part, and then a row of cursors for each.
// common.cl describes the parameters.

#include "sort/common.cl"

INLINE void sort_part(context_t c, const params_t *p, index_t part, bool is_first)
{
    const index_t first = part * p->part_entries, end = min(first + p->part_entries, p->entries);
    if (COUNTS) {
        global word_t *counts = c.counts + part * p->digits;
        for (index_t digit = 0; digit < p->digits; digit++) counts[digit] = 0;
        SCALAR_LOOP for (index_t place = first; place < end; place++)
            counts[digit_of(p, key_at(c, p, place, is_first))]++;
    }
    if (!MOVES) return;

    global word_t *cursors = c.counts + (p->parts + part) * p->digits;
    word_t before = 0;
    SCALAR_LOOP for (index_t digit = 0; digit < p->digits; digit++)
        SCALAR_LOOP for (index_t other = 0; other < p->parts; other++) {
            if (other == part) cursors[digit] = before;
            before += c.counts[other * p->digits + digit];
        }
    SCALAR_LOOP for (index_t place = first; place < end; place++) {
        const word_t key = key_at(c, p, place, is_first), to = cursors[digit_of(p, key)]++;
        c.sorted_keys[to] = key;
        c.sorted_order[to] = entry_at(c, place, is_first);
    }
}

KERNEL sort_general(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(part, p.parts) {
        if (p.shift == 0) sort_part(c, &p, part, true);
        else sort_part(c, &p, part, false);
    }
}
