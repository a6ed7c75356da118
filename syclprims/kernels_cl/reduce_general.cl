// Any reduction, with any strides: one work-item for each part of each output.

#include "lib/columns.cl"

typedef struct {
    bindings_t bindings;
    reduction_t r;
    divisor_t outputs;
    index_t items;
} params_t;

KERNEL reduce_general(POINTERS const params_t p)
{
    BIND(c, p);
    FOR_EACH_ITEM(item, p.items) {
        const index_t part = quotient(item, p.outputs);
        const position_t at = locate(origin(), p.r.kept, KEPT, item - part * p.outputs.value);
        acc_t acc;
        fold_columns(c, &p.r, at, part * p.r.part_steps, 1, part_end(&p.r, part), &acc);
        store_part(c, &p.r, at, part, acc);
    }
}
