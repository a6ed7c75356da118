// A map on a GPU, with vector loads and stores.
//
// One work-item computes one 16-byte vector of the output, and neighbouring work-items write
// neighbouring vectors. Vectors are cut from the flattened output, so short and odd rows still get
// aligned stores: with float rows of 7, work-item 1 writes the last 3 elements of row 0 and the
// first of row 1.
//
// One small vector doesn't keep enough bytes in flight, so a work-item may take several, GAP apart.
// If runs are long, most such bundles lie within one, and in a stencil's interior. They then need
// one position, and no test for an edge.
//
// With thread coarsening, one axis is taken out of the nest, and each work-item takes several steps
// along it. An input that doesn't move along that axis stays in registers. That is how a tile reads
// its source once, and a gather of columns reads its indices once.
//
// STRADDLES          how many ends of runs of axis 0 a vector can pass: 0, 1, or 2 for more
// COARSENED          whether there is thread coarsening
// BUNDLE             vectors for each work-item, if not COARSENED
// LONG_RUNS          whether bundles within one run have a path of their own
// DIVIDES_DOUBLES    whether the functor does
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
#if STRADDLES == 1
    const index_t end = run_end(p, first);
    const position_t next = locate_inner(origin(), p->axes, RANK(p->axes), end);
    const position_t before = advance(next, inner_stride(p->axes[0]), first - end);
    UNROLLED for (int k = 1; k < VECTOR_WIDTH; k++)
        if (k >= end - first) at[k] = advance(before, inner_stride(p->axes[0]), k);
#elif STRADDLES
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

#define GAP (BUNDLE > 1 ? 32 : 1) // in vectors. It is a multiple of any sub-group
#define EACH_VECTOR(n) UNROLLED for (int n = 0; n < BUNDLE; n++)
#define BUNDLE_SPAN (((BUNDLE - 1) * GAP + 1) * VECTOR_WIDTH)

// A division of doubles has a branch. NVIDIA's compiler would start later loads only after it.
#define AFTER_LOADS if (DIVIDES_DOUBLES) mem_fence(CLK_LOCAL_MEM_FENCE)

#if !LONG_RUNS || !defined(EACH_GUARDED_AXIS)
#define is_interior(c, at) true
#define map_interior map
#endif

// Maps the bundle at `first` if it can take the quick path, and says if it did. All its loads come
// before its stores.
INLINE bool mapped_bundle(context_t c, const params_t *p, index_t first)
{
    position_t at[BUNDLE][VECTOR_WIDTH];
#if LONG_RUNS
    const position_t start = locate_inner(origin(), p->axes, RANK(p->axes), first);
    const position_t stride = inner_stride(p->axes[0]);
    EACH_VECTOR(n) vector_positions(advance(start, stride, n * GAP * VECTOR_WIDTH), stride, at[n]);
    if (first + BUNDLE_SPAN > min(run_end(p, first), p->count)) return false;
    if (!is_interior(c, start) || !is_interior(c, at[BUNDLE - 1][VECTOR_WIDTH - 1])) return false;
#else
    if (BUNDLE == 1 || first + BUNDLE_SPAN > p->count) return false;
    EACH_VECTOR(n) locate_vector(p, first + n * GAP * VECTOR_WIDTH, at[n]);
#endif
    inputs_t in[BUNDLE][VECTOR_WIDTH];
    outputs_t out[BUNDLE][VECTOR_WIDTH];
    EACH_VECTOR(n) load_vector(c, at[n], in[n]);
    AFTER_LOADS;
    EACH_VECTOR(n) EACH_COMPONENT(k) out[n][k] = map_interior(c, in[n][k], at[n][k]);
    EACH_VECTOR(n) store_vector(c, at[n], out[n]);
    return true;
}

INLINE void map_one_vector(context_t c, const params_t *p, index_t first)
{
    position_t at[VECTOR_WIDTH];
    inputs_t in[VECTOR_WIDTH];
    locate_vector(p, first, at);
    if (LONG_RUNS && STRADDLES) // WORDS holds only within a run
        EACH_COMPONENT(k) in[k] = load(c, at[k]);
    else
        load_vector(c, at, in);
    AFTER_LOADS;
    map_vector(c, at, in);
}

KERNEL map_packs_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const index_t whole = p.count & -VECTOR_WIDTH;
    FOR_EACH_ITEM(item, p.items) {
        index_t first = ((item & -GAP) * BUNDLE + (item & (GAP - 1))) * VECTOR_WIDTH;
        if (mapped_bundle(c, &p, first)) continue;
        ROLLED for (int n = 0; n < BUNDLE && first < whole; n++, first += GAP * VECTOR_WIDTH)
            map_one_vector(c, &p, first);
    }
    // The few elements after the last whole vector.
    FOR_EACH_ITEM(rest, p.count % VECTOR_WIDTH) {
        const position_t at = locate_inner(origin(), p.axes, RANK(p.axes), whole + rest);
        store(c, at, map(c, load(c, at), at));
    }
}

#endif
