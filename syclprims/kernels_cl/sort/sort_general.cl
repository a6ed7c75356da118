// A pass of the radix sort in which one work-item takes one part, and groups share nothing. It is
// the one for a CPU.
//
// COUNTS, MOVES  what this launch does. With one part, a launch does both
// `counts` has two tables of digits for each part, its counts and its cursors. If no other launch
// needs them, it has them for each work-item instead. radix.cl describes the parameters.

#include "sort/radix.cl"

INLINE void sort_part(context_t c, const params_t *p, index_t task, bool is_first)
{
    const part_t part = find_part(p, task);
    global word_t *counts = c.counts + (COUNTS && MOVES ? get_global_id(0) : task) * 2 * p->digits;
    if (COUNTS) {
        for (index_t digit = 0; digit < p->digits; digit++) counts[digit] = 0;
        SCALAR_LOOP for (index_t place = part.start; place < part.end; place++)
            counts[digit_of(p, key_at(c, p, place, is_first))]++;
    }
    if (!MOVES) return;

    global word_t *cursors = counts + p->digits;
    word_t before = part.row_start;
    SCALAR_LOOP for (index_t digit = 0; digit < p->digits; digit++)
        SCALAR_LOOP for (index_t other = 0; other < p->parts.value; other++) {
            if (other == part.number) cursors[digit] = before;
            before += counts[(other - part.number) * 2 * p->digits + digit];
        }
    SCALAR_LOOP for (index_t place = part.start; place < part.end; place++) {
        const keys_t key = key_at(c, p, place, is_first);
        put_entry(c, cursors[digit_of(p, key)]++, key, entry_at(c, part, place, is_first));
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
