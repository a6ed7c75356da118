// Any map, with any strides, on any device.
//
// One work-item computes one output element, and groups share nothing. For `y = x.T` with x of
// 2 x 3, work-item 4 finds that it is y[2][0], loads x[0][2], and stores what `map` makes of it.
//
// p.axes   the nest
// p.count  the elements in it
//
// generated.cl is written for each problem by _variants/declarations.py. It has params_t, the
// context with a pointer to each operand, `load` and `store` for one element of every operand, and
// the functor `outputs_t map(context_t, inputs_t, position_t)`.

#include "generated.cl"

KERNEL map_general(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(element, p.count) {
        const position_t at = locate(origin(), p.axes, RANK(p.axes), element);
        store(c, at, map(c, load(c, at), at));
    }
}
