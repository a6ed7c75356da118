// A sum of exponentials, kept as `scaled * exp(peak)` so that it can't overflow.

#include "reducers/numbers.cl"

typedef struct {
    value_t scaled;
    real_t peak;
} acc_t;

INLINE acc_t identity(void) { return (acc_t){(value_t)0, -INFINITY}; }

INLINE acc_t lift(value_t value, index_t ordinal)
{
#ifdef COMPLEX
    return (acc_t){(value_t)(cos(value.y), sin(value.y)), value.x};
#else
    return (acc_t){1, value};
#endif
}

INLINE acc_t merge(acc_t a, acc_t b)
{
    const real_t gap = a.peak == b.peak ? 0 : a.peak - b.peak; // equal infinities have no gap
    const real_t factor = exp(-fabs(gap));
    const bool b_leads = gap < 0;
    const value_t leading = b_leads ? b.scaled : a.scaled, trailing = b_leads ? a.scaled : b.scaled;
    return (acc_t){leading + trailing * factor, b_leads ? b.peak : a.peak};
}

#define OWN_TOTAL
typedef struct {
    acc_t value;
    value_t excess;
} total_t;

// Each rescaling rounds the whole sum, so the peak moves only when it is passed by a margin.
INLINE total_t add_block(total_t total, acc_t block)
{
    const real_t gap = block.peak == total.value.peak ? 0 : block.peak - total.value.peak;
    const bool moves = gap > 1;
    const real_t factor = exp(moves ? -gap : gap), shrink = moves ? factor : 1;
    total.value = (acc_t){total.value.scaled * shrink, moves ? block.peak : total.value.peak};
    total.excess *= shrink;
    KAHAN_ADD(value_t, total.value.scaled, total.excess, block.scaled * (moves ? 1 : factor));
    return total;
}

INLINE value_t log_of_sum(acc_t acc) { return logarithm(acc.scaled) + from_real(acc.peak); }
