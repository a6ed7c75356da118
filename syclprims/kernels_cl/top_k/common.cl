// What the top-k kernels share. An element is ranked by its key, and then by its position, the
// earlier first. Both go in one ranked_t, so no two tie and any order of work gives one answer.
//
// Rows that are too few to fill the device are cut into splits. Each split's best then go to a
// sorted list in `lists`, and top_k_merge.cl merges the lists.
//
// RANKED_BITS   32, 64 or 128: twice the wider of a key and a position
// WRITES_LISTS  whether the results are such lists. If not, they are the outputs
// PICKS_BLOCKS  whether only the blocks that `blocks` numbers, and the row's tail, are candidates
// p.rows, p.along   the nest from row to row, and the axis along a row
// p.k, p.candidates, p.block_log2
// p.lists, p.list_length   that a launch writes for each row
//
// generated.cl has the functors `map`, which gives an element's unsigned key, and `finish(in,
// position)`.

#include "generated.cl"

#if RANKED_BITS == 128

typedef ulong2 ranked_t;
#define LOWEST ((ranked_t)0)
#define HIGHEST ((ranked_t)ULONG_MAX)
INLINE ranked_t ranked(ulong key, index_t position) { return (ranked_t)(key, LONG_MAX - position); }
INLINE index_t position_of(ranked_t a) { return LONG_MAX - a.y; }
INLINE bool beats(ranked_t a, ranked_t b) { return (a.x > b.x) | ((a.x == b.x) & (a.y > b.y)); }

#else

// It is signed, as AVX2 can't compare unsigned numbers.
#if RANKED_BITS == 32
typedef int ranked_t;
typedef uint ranked_bits_t;
#else
typedef long ranked_t;
typedef ulong ranked_bits_t;
#endif
#define LOWEST ((ranked_t)((ranked_bits_t)1 << (RANKED_BITS - 1)))
#define HIGHEST (~LOWEST)
// Positions count down from here, so that no element is LOWEST or HIGHEST.
#define FIRST (((ranked_bits_t)1 << RANKED_BITS / 2) - 2)

INLINE ranked_t ranked(ranked_bits_t key, index_t position)
{
    return (key << RANKED_BITS / 2 | (FIRST - position)) ^ LOWEST;
}

INLINE index_t position_of(ranked_t a) { return FIRST - (a & (FIRST + 1)); }
INLINE bool beats(ranked_t a, ranked_t b) { return a > b; }

#endif

// Where in its row the candidate of this number lies.
INLINE index_t place_of(context_t c, const params_t *p, position_t row, index_t number)
{
#if PICKS_BLOCKS
    const index_t pick = number >> p->block_log2;
    const position_t listed = advance(row, p->along.stride, min(pick, p->k - 1));
    const index_t picked = c.blocks[listed.of[AT_blocks]];
    const index_t block = pick < p->k ? picked : p->along.extent.value >> p->block_log2;
    number += (block - pick) << p->block_log2;
#endif
    return number;
}

INLINE ranked_t candidate(context_t c, const params_t *p, position_t row, index_t number)
{
    const index_t position = place_of(c, p, row, number);
    const position_t at = advance(row, inner_stride(p->along), position);
    return ranked(map(c, load(c, at), at), position);
}

// Stores the element that comes `rank`th in a list, which may be the row's only one.
INLINE void store_ranked(context_t c, const params_t *p, position_t row, index_t list, index_t rank,
                         ranked_t element)
{
#if WRITES_LISTS
    ((global ranked_t *)c.lists)[list * p->list_length + rank] = element;
#else
    const index_t position = position_of(element);
    const inputs_t in = load(c, advance(row, inner_stride(p->along), position));
    store(c, advance(row, inner_stride(p->along), rank), finish(in, position));
#endif
}
