// The interior of a fused roll or padded stencil.
//
// Its functor `map` tests for edges at each step, and masks its loads. In the interior those tests
// never change, so there the functor `map_interior` has them folded away.
//
// EACH_GUARDED_AXIS(DO)  if defined, calls DO(counter) for each axis that is tested

#include "generated.cl"

// The start (x) and the length (y) of the interior along one axis.
#define INTERIOR(counter) SCALAR(uint2, c.counter##_interior)

#ifdef EACH_GUARDED_AXIS

#define AND_IS_INSIDE(counter) \
    & ((uint)at.of[AT_##counter] - INTERIOR(counter).x < INTERIOR(counter).y)

INLINE bool is_interior(context_t c, position_t at)
{
    return true EACH_GUARDED_AXIS(AND_IS_INSIDE);
}

#endif
