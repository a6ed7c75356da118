// What the kernels of the radix sort share. It is stable, and sorts each row of a dense matrix; or
// a scatter's entries, by the rows of the target that they select.
//
// Each pass sorts by one digit of the key, the lowest first. Each row is cut into parts. One launch
// counts each part's digits, and the next moves each part's entries to where the counts say. So no
// group waits for another.
//
// OF_INDICES          whether the first pass makes the keys from a scatter's indices
// MOVES_KEYS, MOVES_ORDER   whether this pass takes `keys` to `sorted_keys`, and the entries'
//                     numbers from `order` to `sorted_order`
// p.entries           in a row
// p.shift, p.digits   the bits below this pass's digit, and the values that it has
// p.parts, p.part_entries, p.tasks   parts in a row, entries in each, and parts in all
//
// With OF_INDICES:
// p.axes              the nest over the indices
// p.key_count         also the key of an entry that is dropped
// p.row_keys          from one row's key to the next's
// Without, `keys` has the elements' own bits, and generated.cl the functor `key_of(bits)`.

#include "generated.cl"
#if OF_INDICES
#include "include/rows.cl"
#define key_of(key) (key)
#endif

typedef counts_t word_t;

// Places count through all the rows.
typedef struct {
    index_t row, number, row_start, start, end;
} part_t;

INLINE part_t find_part(const params_t *p, index_t task)
{
    const index_t row = quotient(task, p->parts), number = task - row * p->parts.value;
    const index_t row_start = row * p->entries, skipped = number * p->part_entries;
    const index_t end = row_start + min(skipped + p->part_entries, p->entries);
    return (part_t){row, number, row_start, row_start + skipped, end};
}

// `is_first` says whether this is the first pass.
INLINE keys_t key_at(context_t c, const params_t *p, index_t place, bool is_first)
{
#if OF_INDICES
    if (is_first) {
        const position_t at = locate_inner(origin(), p->axes, RANK(p->axes), place);
        const entry_t row = find_row(c, load(c, at));
        return row.found ? at.of[AT_base] + row.offset * p->row_keys : p->key_count;
    }
#endif
    return c.keys[place];
}

INLINE word_t entry_at(context_t c, part_t part, index_t place, bool is_first)
{
#if MOVES_ORDER
    if (!is_first) return c.order[place];
#endif
    return place - part.row_start;
}

INLINE void put_key(context_t c, index_t place, keys_t key)
{
#if MOVES_KEYS
    c.sorted_keys[place] = key;
#endif
}

INLINE void put_order(context_t c, index_t place, word_t entry)
{
#if MOVES_ORDER
    c.sorted_order[place] = entry;
#endif
}

INLINE void put_entry(context_t c, index_t place, keys_t key, word_t entry)
{
    put_key(c, place, key), put_order(c, place, entry);
}

INLINE int digit_of(const params_t *p, keys_t key)
{
    return key_of(key) >> (keys_t)p->shift & (keys_t)(p->digits - 1);
}

// Fills the array `keys`, with key `n` from `place`. The branch is outside, so the loads overlap.
#define LOAD_KEYS(keys, place)                                                          \
    if (OF_INDICES && p.shift == 0) {                                                   \
        UNROLLED for (int n = 0; n < HELD; n++) keys[n] = key_at(c, &p, place, true);   \
    } else {                                                                            \
        UNROLLED for (int n = 0; n < HELD; n++) keys[n] = key_at(c, &p, place, false);  \
    }
