// Any reduction, with any strides, on any device.
//
// One work-item reduces one split of one output, and groups share nothing. With 3 outputs of 1,024
// steps in splits of 256, work-item 7 reduces steps 512 to 767 of output 1.
//
// p.outputs  steps in the kept nest
// p.items    outputs times splits
// common.cl describes the other parameters and the functors.

#include "reduce/columns.cl"

KERNEL reduce_general(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const index_t split = quotient(item, p.outputs), output = item - split * p.outputs.value;
        const position_t at = locate(origin(), p.kept, RANK(p.kept), output);
        acc_t acc;
        enum scale scale = UNSCALED;
        AGAIN_IF(scale = scale_for(acc))
            reduce_columns(c, &p, at, split * p.split_steps, 1, split_end(&p, split), scale, &acc);
        store_result(at_scale(c, scale), &p, at, split, acc);
    }
}
