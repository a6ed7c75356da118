// top_k for any k. One work-item takes a chunk of tasks, each one split of one row, and groups
// share nothing. It keeps the best so far in a binary heap with the worst of them on top, so that
// most candidates cost one comparison. At the end it takes the heap apart, from the last rank to
// the first.
//
// p.split_steps     candidates in a split
// p.tasks, p.chunk  tasks in all, and for each work-item
// p.items           work-items in all. `heaps` has `p.list_length` elements for each
// common.cl describes the other parameters and the functors.

#include "top_k/common.cl"

// Puts `element` in the place of node `top`. It most likely belongs near the leaves, so the hole
// first sinks all the way, which takes no branch on the data, and the element then rises.
INLINE void replace(global ranked_t *heap, index_t size, index_t top, ranked_t element)
{
    index_t hole = top;
    ROLLED for (index_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += beats(heap[child], heap[min(child + 1, size - 1)]);
        heap[hole] = heap[child];
    }
    ROLLED for (; hole > top && beats(heap[(hole - 1) >> 1], element); hole = (hole - 1) >> 1)
        heap[hole] = heap[(hole - 1) >> 1];
    heap[hole] = element;
}

INLINE void rank_split(context_t c, const params_t *p, global ranked_t *heap, index_t task)
{
    const index_t row = quotient(task, p->lists), size = p->list_length;
    const index_t first = (task - row * p->lists.value) * p->split_steps;
    const index_t end = min(first + p->split_steps, p->candidates);
    const position_t at = locate(origin(), p->rows, RANK(p->rows), row);

    ROLLED for (index_t node = size - 1; node >= 0; node--)
        replace(heap, size, node, first + node < end ? candidate(c, p, at, first + node) : LOWEST);
    ranked_t worst = heap[0];
    ROLLED for (index_t number = first + size; number < end; number++) {
        const ranked_t element = candidate(c, p, at, number);
        if (beats(element, worst)) {
            replace(heap, size, 0, element);
            worst = heap[0];
        }
    }
    ROLLED for (index_t rank = size - 1; rank >= 0; rank--) {
        store_ranked(c, p, at, task, rank, heap[0]);
        replace(heap, rank, 0, heap[rank]);
    }
}

KERNEL top_k_general(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const index_t end = min((item + 1) * p.chunk, p.tasks);
        ROLLED for (index_t task = item * p.chunk; task < end; task++)
            rank_split(c, &p, (global ranked_t *)c.heaps + item * p.list_length, task);
    }
}
