// A map on a GPU, with vector loads and stores.
//
// One work-item computes one 16-byte vector of the output, and neighbouring work-items write
// neighbouring vectors. Vectors are cut from the flattened output, so short and odd rows still get
// aligned stores: with float rows of 7, work-item 1 writes the last 3 elements of row 0 and the
// first of row 1.
//
// With thread coarsening, one axis is taken out of the nest, and each work-item takes several steps
// along it. An input that doesn't move along that axis stays in registers. That is how a tile reads
// its source once, and a gather of columns reads its indices once.
//
// STRADDLES          whether a vector can span more than one run of axis 0
// COARSENED          whether there is thread coarsening
// SKIPS_GUARDS       if defined, vectors in the interior take the `map_interior` of interior.cl
// p.axes, p.count    the nest, and the elements in it
// p.items            work-items in all
// p.coarse_axis      if COARSENED: the axis that was taken out,
// p.coarse_steps     the steps that a work-item takes along it,
// p.vectors          and the vectors in the nest
//
// generated.cl has the functor `map`, `load_vector` and `store_vector`. If COARSENED, it also has
// `load_invariant` and `load_varying`, for the inputs that stay and those that move.

#include "map/interior.cl"

INLINE index_t run_end(const params_t *p, index_t element)
{
    return (quotient(element, p->axes[0].extent) + 1) * p->axes[0].extent.value;
}

INLINE void locate_vector(const params_t *p, index_t first, position_t *at)
{
    const position_t start = locate_inner(origin(), p->axes, RANK(p->axes), first);
    vector_positions(start, inner_stride(p->axes[0]), at);
#if STRADDLES
    if (first + VECTOR_WIDTH > run_end(p, first))
        EACH_COMPONENT(k) at[k] = locate_inner(origin(), p->axes, RANK(p->axes), first + k);
#endif
}

INLINE void map_vector(context_t c, const position_t *at, const inputs_t *in)
{
    outputs_t out[VECTOR_WIDTH];
    EACH_COMPONENT(k) out[k] = map(c, in[k], at[k]);
    store_vector(c, at, out);
}

#if COARSENED

KERNEL map_packs_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const position_t stride = p.coarse_axis.stride;
    FOR_EACH_ITEM(item, p.items) {
        const index_t block = quotient(item, p.vectors), first_step = block * p.coarse_steps;
        const index_t steps = min(p.coarse_steps, p.coarse_axis.extent.value - first_step);
        position_t at[VECTOR_WIDTH];
        locate_vector(&p, (item - block * p.vectors.value) * VECTOR_WIDTH, at);
        EACH_COMPONENT(k) at[k] = advance(at[k], stride, first_step);

        inputs_t in[VECTOR_WIDTH];
        load_invariant(c, at, in);
        ROLLED for (index_t step = 0; step < steps; step++) {
            load_varying(c, at, in);
            map_vector(c, at, in);
            EACH_COMPONENT(k) at[k] = advance(at[k], stride, 1);
        }
    }
}

#else

// Maps the vector at `first` if it lies within one run and in the interior, and says if it did.
INLINE bool mapped_interior(context_t c, const params_t *p, index_t first)
{
#ifdef SKIPS_GUARDS
    position_t at[VECTOR_WIDTH];
    const position_t start = locate_inner(origin(), p->axes, RANK(p->axes), first);
    vector_positions(start, inner_stride(p->axes[0]), at);
    if (first + VECTOR_WIDTH > run_end(p, first)) return false;
    if (!is_interior(c, at[0]) || !is_interior(c, at[VECTOR_WIDTH - 1])) return false;

    inputs_t in[VECTOR_WIDTH];
    outputs_t out[VECTOR_WIDTH];
    load_vector(c, at, in);
    EACH_COMPONENT(k) out[k] = map_interior(c, in[k], at[k]);
    store_vector(c, at, out);
    return true;
#else
    return false;
#endif
}

KERNEL map_packs_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const index_t first = item * VECTOR_WIDTH;
        if (mapped_interior(c, &p, first)) continue;
        if (VECTOR_WIDTH == 1 || first + VECTOR_WIDTH <= p.count) {
            position_t at[VECTOR_WIDTH];
            inputs_t in[VECTOR_WIDTH];
            locate_vector(&p, first, at);
            load_vector(c, at, in);
            map_vector(c, at, in);
        } else { // the output ends within this vector
            ROLLED for (index_t element = first; element < p.count; element++) {
                const position_t at = locate_inner(origin(), p.axes, RANK(p.axes), element);
                store(c, at, map(c, load(c, at), at));
            }
        }
    }
}

#endif
