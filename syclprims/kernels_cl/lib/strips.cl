// How a CPU's reductions share out their outputs: in strips, each within one run of the kept nest.
// A group's work-items are the lanes of one SIMD register.

#include "lib/reduce.cl"

typedef struct {
    index_t width;    // outputs in a whole strip
    divisor_t in_run; // strips in each run
    index_t count;    // and in all
} strips_t;

typedef struct {
    position_t at;
    index_t outputs;
} strip_t;

INLINE strip_t find_strip(const reduction_t *r, strips_t strips, position_t stride, index_t index)
{
    const index_t run = quotient(index, strips.in_run);
    const index_t first = (index - run * strips.in_run.value) * strips.width;
    const position_t at = moved(locate(origin(), r->kept + 1, KEPT - 1, run), stride, first);
    return (strip_t){at, min(strips.width, r->kept[0].extent.value - first)};
}
