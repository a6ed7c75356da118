// A map on a CPU: each group streams one long range of the nest. Its work-items are the lanes of
// one SIMD register, so scalar hooks become vector code.
//
// RANK  axes in the nest
// Hook: outputs_t map(context_t, inputs_t, position_t)

#include "lib/operands.cl"
#include "lib/runs.cl"
#include "<hooks>"

typedef struct {
    bindings_t bindings;
    axis_t axes[RANK];
    index_t count;
    index_t piece; // elements for each group
} params_t;

INLINE void apply(context_t c, position_t at) { store(c, at, map(c, load(c, at), at)); }

KERNEL map_runs_cpu(POINTERS const params_t p)
{
    BIND(c, p);
    const position_t stride = known_stride(p.axes[0]);
    const index_t first = get_group_id(0) * p.piece, end = min(first + p.piece, p.count);

    FOR_EACH_RUN(run, p.axes, RANK, first, end)
        ACROSS_LANES(step, 0, run.length, apply(c, moved(run.at, stride, step)));
}
