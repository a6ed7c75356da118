// How a long bag is shared out, so that it neither idles the device nor trips a GPU's watchdog.
//
// Bags of like sizes are each cut into `p.parts` EVEN parts. A first launch reduces those to
// partials, and its counter `part` numbers them.
//
// Otherwise, earlier launches reduce aligned chunks of the entries, if they lie within one bag.
// Level 1 has chunks of 2^p.chunk_log2 entries, and each further level merges 32 of the level
// below. A bag then adds the fewest pieces that cover it. With chunks of 32, entries 30 to 2,100
// are
//
//     entries 30-31 and 2,080-2,099;  level 1's chunks 1-31 and 64;  level 2's chunk 1
//
// CHUNKED        whether there are partials
// WRITES_CHUNKS  whether this launch writes some. For chunks, its counter `bag` numbers them
// HAS_KEYS       whether `keys` has the bag of each entry, which saves a search
// MAY_FALL       whether `falls` is there to say if the offsets are out of order
// p.levels       those that are written already. They follow each other in `partial`
// p.chunk_stride from one chunk's partials to the next's
//
// The kernel has defined add_entries and add_partials. Each adds a range of those to `totals`.

#define FAN_IN_LOG2 5

#if WRITES_CHUNKS && !EVEN
// Whether a bag may cover all of these entries.
INLINE bool is_within_a_bag(context_t c, const params_t *p, index_t first, index_t end)
{
#if MAY_FALL
    if (*c.falls) return true;
#endif
#if HAS_KEYS
    return c.keys[first] == c.keys[end - 1];
#else
    index_t next = 0;
    BISECT(bag, next, p->offset_count, offset_at(c, p, bag) > first)
    return next == p->offset_count || offset_at(c, p, next) >= end;
#endif
}
#endif

// The bag that this launch reduces at `at`. It returns false if there is nothing to write.
INLINE bool find_bag(context_t c, const params_t *p, position_t at, bag_t *bag)
{
#if WRITES_CHUNKS && EVEN
    *bag = bag_at(c, p, at);
    const index_t size = quotient(bag->end - bag->first + p->parts.value - 1, p->parts);
    bag->first += at.of[AT_part] * size;
    bag->end = min(bag->end, bag->first + size);
    return true;
#elif WRITES_CHUNKS
    const int shift = p->chunk_log2 + p->levels * FAN_IN_LOG2;
    *bag = (bag_t){at.of[AT_bag] << shift, (at.of[AT_bag] + 1) << shift, at};
    return is_within_a_bag(c, p, bag->first, bag->end);
#else
    *bag = bag_at(c, p, at);
    return !IN_PLACE || bag->first < bag->end;
#endif
}

// The pieces from `first` to `end` that no whole piece of the next level covers lie in two ranges.
typedef struct {
    index_t first, left_end, right_first, end;
    index_t whole_first, whole_end; // in the next level
} cut_t;

INLINE cut_t cut(index_t first, index_t end, int shift, bool has_next_level)
{
    const index_t low = (first + ((index_t)1 << shift) - 1) >> shift, high = end >> shift;
    if (!has_next_level || low >= high) return (cut_t){first, end, end, end, 0, 0};
    return (cut_t){first, low << shift, high << shift, end, low, high};
}

// A loop over the two ranges keeps one copy of `add` in the program.
#define ADD_SIDES(add, pieces, start)                                                  \
    ROLLED for (int side = 0; side < 2; side++)                                        \
        add(c, p, at, start + (side ? pieces.right_first : pieces.first),              \
            start + (side ? pieces.end : pieces.left_end), totals)

INLINE void add_bag(context_t c, const params_t *p, const position_t *at, bag_t bag,
                    total_t *totals)
{
#if EVEN && !WRITES_CHUNKS
    add_partials(c, p, at, 0, p->parts.value, totals);
#elif CHUNKED && !EVEN
    cut_t pieces = cut(bag.first, bag.end, p->chunk_log2, p->levels > 0);
    ADD_SIDES(add_entries, pieces, 0);
    index_t start = 0, chunks = p->entries >> p->chunk_log2;
    ROLLED for (int level = 1; pieces.whole_first < pieces.whole_end; level++) {
        pieces = cut(pieces.whole_first, pieces.whole_end, FAN_IN_LOG2, p->levels > level);
        ADD_SIDES(add_partials, pieces, start);
        start += chunks, chunks >>= FAN_IN_LOG2;
    }
#else
    add_entries(c, p, at, bag.first, bag.end, totals);
#endif
}
