// Finds where each key starts among the sorted keys: keys 0 0 2 give the offsets 0 2 2 3. One
// work-item takes a chunk of the offsets, and groups share nothing.
//
// p.entries, p.offset_count
// p.chunk, p.items  offsets for each work-item, and work-items in all

#include "generated.cl"
#include "include/search.cl"

KERNEL sort_offsets(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const index_t first = item * p.chunk, end = min(first + p.chunk, p.offset_count);
        index_t start = 0;
        BISECT(place, start, p.entries, c.keys[place] >= first)
        c.offsets[first] = start;
        SCALAR_LOOP for (index_t key = first + 1; key < end; key++) {
            GALLOP(place, start, p.entries, c.keys[place] >= key);
            c.offsets[key] = start;
        }
    }
}
