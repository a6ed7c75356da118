// What the kernels of the radix sort share. It puts a scatter's entries in the order of the rows
// that they select, and keeps the order of those that select the same.
//
// Each pass sorts by one digit of the key, the lowest first. The entries are cut into parts. One
// launch counts each part's digits, and the next moves each part's entries to where the counts say.
// So no group waits for another. The first pass makes the keys from the indices.
//
// p.axes, p.entries   the nest over the indices, and its steps
// p.key_count         also the key of an entry that is dropped
// p.row_keys          from one row's key to the next's
// p.shift, p.digits   the bits below this pass's digit, and the values that it has
// p.parts, p.part_entries
//
// Keys and entries go from `keys` and `order` to `sorted_keys` and `sorted_order`.

#include "include/rows.cl"

typedef keys_t word_t;

// `is_first` says whether this is the first pass.
INLINE word_t key_at(context_t c, const params_t *p, index_t place, bool is_first)
{
    if (!is_first) return c.keys[place];
    const position_t at = locate_inner(origin(), p->axes, RANK(p->axes), place);
    const entry_t row = find_row(c, load(c, at));
    return row.found ? at.of[AT_base] + row.offset * p->row_keys : p->key_count;
}

INLINE word_t entry_at(context_t c, index_t place, bool is_first)
{
    return is_first ? place : c.order[place];
}

INLINE int digit_of(const params_t *p, word_t key) { return key >> p->shift & (p->digits - 1); }

// Fills the array `keys`, with key `n` from `place`. The branch is outside, so the loads overlap.
#define LOAD_KEYS(keys, place)                                                          \
    if (p.shift == 0) {                                                                 \
        UNROLLED for (int n = 0; n < HELD; n++) keys[n] = key_at(c, &p, place, true);   \
    } else {                                                                            \
        UNROLLED for (int n = 0; n < HELD; n++) keys[n] = key_at(c, &p, place, false);  \
    }
