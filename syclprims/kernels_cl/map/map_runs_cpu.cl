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

#include "map/interior.cl"
#include "include/runs.cl"

INLINE void apply(context_t c, position_t at) { store(c, at, map(c, load(c, at), at)); }

#ifdef EACH_GUARDED_AXIS

INLINE void apply_inside(context_t c, position_t at)
{
    store(c, at, map_interior(c, load(c, at), at));
}

// Narrows the steps from `low` to `high` to those in one axis's interior.
#define NARROW(counter)                                                     \
    {                                                                       \
        const uint2 interior = INTERIOR(counter);                           \
        const index_t start = (index_t)interior.x - run.at.of[AT_##counter]; \
        if (stride.of[AT_##counter])                                        \
            low = max(low, start), high = min(high, start + interior.y);    \
        else if (start > 0 || start + interior.y <= 0)                      \
            high = 0;                                                       \
    }

INLINE void apply_run(context_t c, run_t run, position_t stride)
{
    index_t low = 0, high = run.length;
    EACH_GUARDED_AXIS(NARROW)
    if (high <= low) low = high = run.length;
#if GROUP_SIZE == 1
    VECTOR_LOOP for (index_t step = low; step < high; step++)
        apply_inside(c, advance(run.at, stride, step));
#else
    ACROSS_LANES(step, low, high, apply_inside(c, advance(run.at, stride, step)));
#endif
    // One loop takes both edges, so that the guarded functor is compiled once.
    const index_t edges = run.length - (high - low);
    SCALAR_LOOP for (index_t edge = get_local_id(0); edge < edges; edge += GROUP_SIZE)
        apply(c, advance(run.at, stride, edge < low ? edge : edge + high - low));
}

#else

INLINE void apply_run(context_t c, run_t run, position_t stride)
{
    ACROSS_LANES(step, 0, run.length, apply(c, advance(run.at, stride, step)));
}

#endif

KERNEL map_runs_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const position_t stride = inner_stride(p.axes[0]);
    const index_t first = get_group_id(0) * p.chunk, end = min(first + p.chunk, p.count);

    FOR_EACH_RUN(run, p.axes, RANK(p.axes), first, end) apply_run(c, run, stride);
}
