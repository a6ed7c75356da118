// What the kernels of a quantile share. A result is one quantile of one row, and those of a row are
// neighbours.
//
// HAS_NANS              whether the elements are floats
// p.rows, p.quantiles   the nest from row to row, and the axis from one quantile to the next
// p.length, p.results   elements in a row, and results in all
//
// generated.cl has the functors `key_of(bits)`, `bits_of(key)` and `interpolated`.

#include "generated.cl"

typedef struct {
    index_t row, quantile;
    position_t at;
} result_t;

INLINE result_t find_result(const params_t *p, index_t number)
{
    const index_t row = quotient(number, p->quantiles.extent);
    const index_t quantile = number - row * p->quantiles.extent.value;
    const position_t start = locate(origin(), p->rows, RANK(p->rows), row);
    return (result_t){row, quantile, advance(start, p->quantiles.stride, quantile)};
}

// That of the lower neighbour, or of the upper.
INLINE index_t rank_of(context_t c, const params_t *p, result_t result, bool is_upper)
{
    return min((index_t)c.ranks[result.quantile] + is_upper, p->length - 1);
}

INLINE void store_result(context_t c, result_t result, source_t lower, source_t upper, bool has_nan)
{
    store(c, result.at, interpolated(lower, upper, c.fractions[result.quantile], has_nan));
}

INLINE bool is_nan_key(source_t key) { return HAS_NANS && key == (source_t)~(source_t)0; }
