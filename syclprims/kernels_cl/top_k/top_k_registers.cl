// top_k for a small k. One work-item takes one split of one row, and groups share nothing.
//
// It keeps the best so far in order in registers, and passes each candidate down that list,
// swapping as it goes. That takes no branch, so SIMD lanes stay together whatever the data. If k is
// more than the registers hold, further rounds find the best of what the earlier ones left.
//
// Splits take the candidates in turn: of 4, split 1 has candidates 1, 5, 9 and so on.
//
// KEPT          the length of the list
// p.items       rows times splits
// p.inner       rows whose work-items come before the next split, as they share cache lines
// p.split_steps candidates in a split, rounded up
// common.cl describes the other parameters and the functors.

#include "top_k/common.cl"

#define IN_FLIGHT 4
#define EACH_KEPT(n) UNROLLED for (int n = 0; n < KEPT; n++)

INLINE void insert(ranked_t *best, ranked_t element)
{
    EACH_KEPT(n) {
        const bool wins = beats(element, best[n]);
        const ranked_t loser = __builtin_unpredictable(wins) ? best[n] : element;
        best[n] = __builtin_unpredictable(wins) ? element : best[n];
        element = loser;
    }
}

// Inserts `count` candidates, a constant, but only those that rank below `ceiling`.
INLINE void insert_steps(context_t c, const params_t *p, position_t row, index_t split,
                         index_t step, int count, ranked_t ceiling, ranked_t *best)
{
    ranked_t elements[IN_FLIGHT];
    UNROLLED for (int n = 0; n < count; n++) {
        const index_t number = (step + n) * p->lists.value + split;
        const ranked_t element = candidate(c, p, row, min(number, p->candidates - 1));
        elements[n] = (number < p->candidates) & beats(ceiling, element) ? element : LOWEST;
    }
    UNROLLED for (int n = 0; n < count; n++) insert(best, elements[n]);
}

KERNEL top_k_registers(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        index_t row = item, split = 0;
        if (WRITES_LISTS) {
            const index_t rest = quotient(item, p.inner), outer = quotient(rest, p.lists);
            row += (outer - rest) * p.inner.value, split = rest - outer * p.lists.value;
        }
        const position_t at = locate(origin(), p.rows, RANK(p.rows), row);

        ranked_t ceiling = HIGHEST;
        ROLLED for (index_t found = 0; found < p.list_length; found += KEPT) {
            ranked_t best[KEPT];
            EACH_KEPT(n) best[n] = LOWEST;
            index_t step = 0;
            ROLLED for (; step + IN_FLIGHT <= p.split_steps; step += IN_FLIGHT)
                insert_steps(c, &p, at, split, step, IN_FLIGHT, ceiling, best);
            ROLLED for (; step < p.split_steps; step++)
                insert_steps(c, &p, at, split, step, 1, ceiling, best);
            EACH_KEPT(n) if (found + n < p.list_length)
                store_ranked(c, &p, at, row * p.lists.value + split, found + n, best[n]);
            ceiling = best[KEPT - 1];
        }
    }
}
