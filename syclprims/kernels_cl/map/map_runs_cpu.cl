// A map on a CPU.
//
// One group is one task for a core, and takes one long chunk of the nest. Its work-items are the
// lanes of a SIMD register, so the scalar functor compiles to vector code. With 8 lanes, a run of
// 20 elements takes two full steps and a masked one of 4.
//
// p.axes, p.count  the nest, and the elements in it
// p.chunk          elements for each group
//
// generated.cl has the functor `map`, and `load` and `store`.

#include "generated.cl"
#include "include/runs.cl"

INLINE void apply(context_t c, position_t at) { store(c, at, map(c, load(c, at), at)); }

KERNEL map_runs_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const position_t stride = inner_stride(p.axes[0]);
    const index_t first = get_group_id(0) * p.chunk, end = min(first + p.chunk, p.count);

    FOR_EACH_RUN(run, p.axes, RANK(p.axes), first, end)
        ACROSS_LANES(step, 0, run.length, apply(c, advance(run.at, stride, step)));
}
