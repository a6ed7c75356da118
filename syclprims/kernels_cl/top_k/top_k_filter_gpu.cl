// top_k for a small k on a GPU. A power of two of adjacent work-items share one split of one row,
// and hold its candidates in registers.
//
// They fold their maxima into about 2k classes. The kth best of those is a floor that k candidates
// reach, and of random ones only about 1.4k do. Those go to a pool in local memory, in any order,
// and each is ranked by counting how many beat it. At worst the pool gets half of the split.
//
// HELD            candidates for each work-item
// p.threads_log2  of the work-items that share a split
// p.classes       a power of two, from 2k up to those work-items
// p.tasks, p.groups  splits and groups in all
// common.cl describes the other parameters and the functors.

#include "top_k/common.cl"

#define EACH_HELD(n) UNROLLED for (int n = 0; n < HELD; n++)

INLINE ranked_t better(ranked_t a, ranked_t b) { return beats(a, b) ? a : b; }

INLINE int count_better(local const ranked_t *others, int count, ranked_t element)
{
    int ahead = 0;
    _Pragma("unroll 4") for (int n = 0; n < count; n++) ahead += beats(others[n], element);
    return ahead;
}

// Leaves the kth best class's maximum in `floor`. If fewer classes have a candidate, it is LOWEST.
INLINE void find_floor(const params_t *p, int thread, ranked_t best, local ranked_t *maxima,
                       local ranked_t *floor)
{
    maxima[thread] = best;
    if (thread == 0) *floor = LOWEST;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (thread < p->classes) {
        const int threads = 1 << p->threads_log2;
        ROLLED for (int other = thread + p->classes; other < threads; other += p->classes)
            best = better(best, maxima[other]);
        maxima[thread] = best;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (thread < p->classes && beats(best, LOWEST) &&
        count_better(maxima, p->classes, best) == p->list_length - 1)
        *floor = best;
    barrier(CLK_LOCAL_MEM_FENCE);
}

KERNEL top_k_filter_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local ranked_t pools[GROUP_SIZE * HELD / 2], floors[GROUP_SIZE / 4];
    local int sizes[GROUP_SIZE / 4];
    const int threads = 1 << p.threads_log2, group_tasks = GROUP_SIZE >> p.threads_log2;
    const int thread = get_local_id(0) & (threads - 1), worker = get_local_id(0) >> p.threads_log2;
    local ranked_t *pool = pools + worker * threads * (HELD / 2);

    FOR_EACH_GROUP(group, p.groups) {
        const index_t task = group * group_tasks + worker, own = min(task, p.tasks - 1);
        const index_t row = quotient(own, p.lists);
        const index_t first = (own - row * p.lists.value) * HELD * threads + thread;
        const position_t at = locate(origin(), p.rows, RANK(p.rows), row);
        ranked_t held[HELD], best = LOWEST;
        EACH_HELD(n) held[n] = candidate(c, &p, at, min(first + n * threads, p.candidates - 1));
        EACH_HELD(n) {
            held[n] = first + n * threads < p.candidates ? held[n] : LOWEST;
            best = better(best, held[n]);
        }
        if (thread == 0) sizes[worker] = 0;
        find_floor(&p, thread, best, pool, floors + worker);

        const ranked_t floor = floors[worker];
        if (!beats(floor, best))
            EACH_HELD(n) if (!beats(floor, held[n]) && beats(held[n], LOWEST))
                pool[atomic_inc(sizes + worker)] = held[n];
        barrier(CLK_LOCAL_MEM_FENCE);

        const int size = sizes[worker], places = task < p.tasks ? max(size, (int)p.list_length) : 0;
        ROLLED for (int n = thread; n < places; n += threads) {
            const ranked_t element = n < size ? pool[n] : LOWEST;
            const int rank = n < size ? count_better(pool, size, element) : n;
            if (rank < p.list_length) store_ranked(c, &p, at, task, rank, element);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
