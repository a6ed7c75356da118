// Any map, with any strides: one element a work-item.
//
// RANK  axes in the nest
// Hook: outputs_t map(context_t, inputs_t, position_t)

#include "lib/operands.cl"
#include "<hooks>"

typedef struct {
    bindings_t bindings;
    axis_t axes[RANK];
    index_t count;
} params_t;

KERNEL map_general(POINTERS const params_t p)
{
    BIND(c, p);
    FOR_EACH_ITEM(element, p.count) {
        const position_t at = locate(origin(), p.axes, RANK, element);
        store(c, at, map(c, load(c, at), at));
    }
}
