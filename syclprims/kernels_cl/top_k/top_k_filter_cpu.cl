// top_k for a small k on a CPU. A group is one work-item, and takes a chunk of tasks, each one
// split of one row.
//
// It reads a block of keys, and deals them out to about 2k classes. The kth greatest of the
// classes' maxima is a floor that k keys reach, and of random keys only about 1.4k do. Those go to
// a pool, and are ranked by counting how many beat each. All of this is vector code with few
// branches.
//
// LANES             keys in a vector
// MOST_K
// p.classes         a multiple of LANES
// p.split_steps     candidates in a split
// p.tasks, p.chunk  tasks in all, and for each group
// common.cl describes the other parameters and the functors.

#include "top_k/common.cl"

#define BLOCK 2048
#define POOL (4 * MOST_K)

// It holds a key, a position or a count.
#if RANKED_BITS == 128
typedef ulong word_t;
#else
typedef uint word_t;
#endif
typedef word_t vector_t __attribute__((ext_vector_type(LANES)));

#define WORDS(length) union { word_t word[length]; vector_t vector[(length) / LANES]; }
#define ONES(comparison) select((vector_t)0, (vector_t)1, comparison)

typedef struct {
    WORDS(POOL) keys, positions;
    int count;
} pool_t;

// Sorts the pool, and leaves at most the best `k` in it.
INLINE void keep_best(pool_t *pool, int k)
{
    WORDS(POOL) ranks, keys, positions;
    SCALAR_LOOP for (int n = 0; n * LANES < pool->count; n++) {
        const vector_t key = pool->keys.vector[n], position = pool->positions.vector[n];
        vector_t rank = 0;
        SCALAR_LOOP for (int other = 0; other < pool->count; other++) {
            const word_t theirs = pool->keys.word[other];
            const word_t place = pool->positions.word[other];
            rank += ONES((theirs > key) | ((theirs == key) & (place < position)));
        }
        ranks.vector[n] = rank, keys.vector[n] = key, positions.vector[n] = position;
    }
    SCALAR_LOOP for (int n = 0; n < pool->count; n++) {
        pool->keys.word[ranks.word[n]] = keys.word[n];
        pool->positions.word[ranks.word[n]] = positions.word[n];
    }
    pool->count = min(pool->count, k);
}

INLINE word_t kth_greatest(const vector_t *keys, int count, int k)
{
    WORDS(LANES) least = {.vector = {~(vector_t)0}};
    SCALAR_LOOP for (int n = 0; n * LANES < count; n++) {
        vector_t greater = 0;
        SCALAR_LOOP for (int first = 0; first < count; first += LANES)
            UNROLLED for (int lane = 0; lane < LANES; lane++)
                greater += ONES(((const word_t *)keys)[first + lane] > keys[n]);
        least.vector[0] = min(least.vector[0], greater < (word_t)k ? keys[n] : ~(vector_t)0);
    }
    UNROLLED for (int lane = 1; lane < LANES; lane++)
        least.word[0] = min(least.word[0], least.word[lane]);
    return least.word[0];
}

// Reads `count` keys, and pads the last vector with zeros. Picked blocks are runs of their own.
INLINE void read_keys(context_t c, const params_t *p, position_t row, index_t first, int count,
                      word_t *keys)
{
    ((vector_t *)keys)[(count - 1) / LANES] = 0;
    SCALAR_LOOP for (index_t done = 0, run; done < count; done += run) {
        const index_t block_end = (((first + done) >> p->block_log2) + 1) << p->block_log2;
        run = (PICKS_BLOCKS ? min(block_end - first, (index_t)count) : count) - done;
        const index_t start = place_of(c, p, row, first + done);
        VECTOR_LOOP for (index_t k = 0; k < run; k++) {
            const position_t at = advance(row, inner_stride(p->along), start + k);
            keys[done + k] = map(c, load(c, at), at);
        }
    }
}

INLINE void rank_split(context_t c, const params_t *p, index_t task)
{
    const index_t row = quotient(task, p->lists);
    const index_t start = (task - row * p->lists.value) * p->split_steps;
    const index_t end = min(start + p->split_steps, p->candidates);
    const position_t at = locate(origin(), p->rows, RANK(p->rows), row);
    const int k = p->list_length, class_vectors = p->classes / LANES;
    WORDS(BLOCK) keys;
    vector_t maxima[2 * MOST_K / LANES];
    pool_t pool;
    pool.count = 0;
    word_t floor = 0;

    SCALAR_LOOP for (index_t first = start; first < end; first += BLOCK) {
        const int count = min(end - first, (index_t)BLOCK), vectors = (count + LANES - 1) / LANES;
        read_keys(c, p, at, first, count, keys.word);
        SCALAR_LOOP for (int n = 0; n < class_vectors; n++) {
            vector_t greatest = first == start ? 0 : maxima[n];
            SCALAR_LOOP for (int v = n; v < vectors; v += class_vectors)
                greatest = max(greatest, keys.vector[v]);
            maxima[n] = greatest;
        }
        if (count > p->classes) floor = max(floor, kth_greatest(maxima, p->classes, k));

        SCALAR_LOOP for (int v = 0; v < vectors; v++) {
            if (!any(keys.vector[v] >= floor)) continue;
            SCALAR_LOOP for (int n = v * LANES; n < min((v + 1) * LANES, count); n++) {
                pool.keys.word[pool.count] = keys.word[n];
                pool.positions.word[pool.count] = place_of(c, p, at, first + n);
                pool.count += keys.word[n] >= floor;
            }
            if (pool.count + LANES <= 2 * p->classes) continue;
            keep_best(&pool, k);
            // Later keys that only equal the kth lose to it, unless blocks come out of order.
            floor = max(floor, add_sat(pool.keys.word[k - 1], (word_t)!PICKS_BLOCKS));
        }
    }
    keep_best(&pool, k);
    SCALAR_LOOP for (int rank = 0; rank < k; rank++) {
        const ranked_t element = ranked(pool.keys.word[rank], pool.positions.word[rank]);
        store_ranked(c, p, at, task, rank, rank < pool.count ? element : LOWEST);
    }
}

KERNEL top_k_filter_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const index_t end = min(((index_t)get_group_id(0) + 1) * p.chunk, p.tasks);
    SCALAR_LOOP for (index_t task = get_group_id(0) * p.chunk; task < end; task++)
        rank_split(c, &p, task);
}
