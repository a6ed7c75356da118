// Merges every FAN_IN sorted lists of a row into one, and keeps the start of it.
//
// One work-item takes one element, and groups share nothing. The element's rank in the merged list
// is the number that beat it, which a binary search finds in each of the other lists.
//
// FAN_IN            lists that become one. Those that a row lacks count as full of LOWEST
// p.merged_lists, p.merged_length   the lists of `merged` in each row, and their length
// p.first_jump      the greatest power of two within that length
// p.items           work-items in all
// common.cl describes the other parameters and the functors.

#include "top_k/common.cl"

#define EACH_LIST(n) UNROLLED for (int n = 0; n < FAN_IN; n++)

KERNEL top_k_merge(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const index_t length = p.merged_length.value;
    FOR_EACH_ITEM(item, p.items) {
        const index_t rest = quotient(item, p.merged_length), place = item - rest * length;
        const index_t list = (uindex_t)rest / FAN_IN, own = (uindex_t)rest % FAN_IN;
        const index_t row = quotient(list, p.lists), first = (list - row * p.lists.value) * FAN_IN;
        const index_t present = min(p.merged_lists - first, (index_t)FAN_IN);
        global const ranked_t *lists =
            (global const ranked_t *)c.merged + (row * p.merged_lists + first) * length;
        const ranked_t element = own < present ? lists[own * length + place] : LOWEST;

        // The searches advance together, so that their loads overlap. Only LOWEST can tie, and the
        // earlier list then wins.
        index_t ahead[FAN_IN], rank = place;
        EACH_LIST(n) ahead[n] = 0;
        ROLLED for (index_t jump = p.first_jump; jump; jump >>= 1)
            UNROLLED for (int n = 0; n < FAN_IN - 1; n++) {
                const index_t other = n + (n >= own), probe = ahead[n] + jump - 1;
                const index_t safe = min(other, present - 1) * length + min(probe, length - 1);
                const ranked_t theirs = other < present ? lists[safe] : LOWEST;
                const bool wins = other < own ? !beats(element, theirs) : beats(theirs, element);
                ahead[n] += wins & (probe < length) ? jump : 0;
            }
        EACH_LIST(n) rank += ahead[n];
        if (rank < p.list_length)
            store_ranked(c, &p, locate(origin(), p.rows, RANK(p.rows), row), list, rank, element);
    }
}
