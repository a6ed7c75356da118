// How a CPU's reductions share out their outputs. A group takes a strip: some neighbouring outputs
// within one run of the kept nest.
//
// p.strip_width     outputs in a whole strip
// p.strips_per_run  strips in each run
// p.strips          strips in all

#include "reduce/common.cl"

typedef struct {
    position_t at;
    index_t outputs;
} strip_t;

INLINE strip_t find_strip(const params_t *p, position_t stride, index_t index)
{
    const index_t run = quotient(index, p->strips_per_run);
    const index_t first = (index - run * p->strips_per_run.value) * p->strip_width;
    const position_t start = locate(origin(), p->kept + 1, RANK(p->kept) - 1, run);
    const index_t outputs = min(p->strip_width, p->kept[0].extent.value - first);
    return (strip_t){advance(start, stride, first), outputs};
}
