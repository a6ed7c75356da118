// A gather on a GPU in which each run of the output picks single elements from a small table.
//
// One group takes one run. It copies that run's table into local memory with coalesced loads, and
// each work-item then picks one vector of outputs at a time from there. For `x[:, indices]`, group
// 5 stages row 5 of x, and writes row 5 of the output.
//
// CAPACITY  the most elements in a table
// BULK_T    the type in which tables are copied. Each is a whole, aligned number of these
// p.axes    the nest. Axis 0 runs over the indices
// p.runs    the steps in its other axes
//
// generated.cl has the functors `look_up` and `fill_value`, `load_vector` and `store_vector`.

#include "generated.cl"

#define BULK (int)(sizeof(BULK_T) / sizeof(source_t))

KERNEL gather_staged_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local BULK_T staged[CAPACITY / BULK];
    local const source_t *table = (local const source_t *)staged;
    const int bulks = (int)p.table_axis0.extent / BULK;
    const position_t stride = inner_stride(p.axes[0]);

    FOR_EACH_GROUP(run, p.runs) {
        const position_t start = locate(origin(), p.axes + 1, RANK(p.axes) - 1, run);
        global const BULK_T *from = (global const BULK_T *)(c.source + start.of[AT_source]);
        _Pragma("unroll 4")
        for (int k = get_local_id(0); k < bulks; k += GROUP_SIZE) staged[k] = from[k];
        barrier(CLK_LOCAL_MEM_FENCE);

        const index_t length = p.axes[0].extent.value, step = GROUP_SIZE * VECTOR_WIDTH;
        _Pragma("unroll 2")
        for (index_t first = get_local_id(0) * VECTOR_WIDTH; first < length; first += step) {
            position_t at[VECTOR_WIDTH];
            inputs_t in[VECTOR_WIDTH];
            outputs_t out[VECTOR_WIDTH];
            vector_positions(advance(start, stride, first), stride, at);
            load_vector(c, at, in);
            EACH_COMPONENT(k) {
                const entry_t entry = look_up(c, in[k]);
                out[k].target = entry.found ? table[entry.offset] : fill_value(c);
            }
            store_vector(c, at, out);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
