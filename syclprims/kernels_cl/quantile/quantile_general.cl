// Reads quantiles from rows that have been sorted into `sorted`. One work-item takes one result.
//
// common.cl describes the parameters.

#include "quantile/common.cl"

KERNEL quantile_general(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(number, p.results) {
        const result_t result = find_result(&p, number);
        global const source_t *row = c.sorted + result.row * p.length;
        store_result(c, result, row[rank_of(c, &p, result, false)],
                     row[rank_of(c, &p, result, true)], is_nan_key(key_of(row[p.length - 1])));
    }
}
