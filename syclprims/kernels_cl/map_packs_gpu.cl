// A map on a GPU: neighbouring work-items write neighbouring 16-byte packs of the output. Packs
// are cut from the flattened output, so short and odd rows still get whole, aligned stores.
//
// RANK       axes in the nest
// STRADDLES  whether a pack can span more than one run of axis 0
// SWEEPS     whether one more axis is swept: each work-item takes several steps along it
// STILL      for each operand, whether it stays put on that axis. Such an input is loaded once,
//            which is how a tile reads its source once, and a gather its indices
// Hook: outputs_t map(context_t, inputs_t, position_t)

#include "lib/packs.cl"
#include "<hooks>"

typedef struct {
    bindings_t bindings;
    axis_t axes[RANK];
    index_t count; // elements in the nest
    index_t items;
#if SWEEPS
    axis_t sweep;
    divisor_t packs; // in the nest
    index_t steps;   // for each work-item
#endif
} params_t;

INLINE void locate_pack(const axis_t *axes, index_t first, position_t *at)
{
    spread(locate_known(origin(), axes, RANK, first), known_stride(axes[0]), at);
#if STRADDLES
    const index_t run_end = (quotient(first, axes[0].extent) + 1) * axes[0].extent.value;
    if (first + WIDTH > run_end)
        EACH_LANE(lane) at[lane] = locate_known(origin(), axes, RANK, first + lane);
#endif
}

INLINE void map_pack(context_t c, const position_t *at, const inputs_t *in)
{
    outputs_t out[WIDTH];
    EACH_LANE(lane) out[lane] = map(c, in[lane], at[lane]);
    store_pack(c, at, out);
}

#if SWEEPS

INLINE void sweep_pack(context_t c, position_t *at, position_t stride, index_t steps)
{
    const bool still[OPERANDS] = {STILL};
    inputs_t in[WIDTH];
#define LOAD_STILL(name) if (still[AT_##name]) { LOAD_PACK(name) }
#define LOAD_MOVING(name) if (!still[AT_##name]) { LOAD_PACK(name) }
    INPUTS(LOAD_STILL)
    ROLLED for (index_t step = 0; step < steps; step++) {
        INPUTS(LOAD_MOVING)
        map_pack(c, at, in);
        EACH_LANE(lane) at[lane] = moved(at[lane], stride, 1);
    }
}

KERNEL map_packs_gpu(POINTERS const params_t p)
{
    BIND(c, p);
    FOR_EACH_ITEM(item, p.items) {
        const index_t block = quotient(item, p.packs), first_step = block * p.steps;
        position_t at[WIDTH];
        locate_pack(p.axes, (item - block * p.packs.value) * WIDTH, at);
        EACH_LANE(lane) at[lane] = moved(at[lane], p.sweep.stride, first_step);
        sweep_pack(c, at, p.sweep.stride, min(p.steps, p.sweep.extent.value - first_step));
    }
}

#else

KERNEL map_packs_gpu(POINTERS const params_t p)
{
    BIND(c, p);
    FOR_EACH_ITEM(item, p.items) {
        const index_t first = item * WIDTH;
        if (WIDTH == 1 || first + WIDTH <= p.count) {
            position_t at[WIDTH];
            inputs_t in[WIDTH];
            locate_pack(p.axes, first, at);
            load_pack(c, at, in);
            map_pack(c, at, in);
        } else {
            ROLLED for (index_t element = first; element < p.count; element++) {
                const position_t at = locate_known(origin(), p.axes, RANK, element);
                store(c, at, map(c, load(c, at), at));
            }
        }
    }
}

#endif
