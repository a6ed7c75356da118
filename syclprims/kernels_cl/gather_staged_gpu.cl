// A gather on a GPU where each run of the output picks single elements from a small table of its
// own, as when taking columns. A group streams the table into local memory and picks from there.
//
// RANK      axes in the nest
// CAPACITY  the most elements in a table
// BULK_T    a type of one or more elements, of which every table is a whole, aligned number

#include "lib/packs.cl"
#include "lib/lookup.cl"

typedef struct {
    bindings_t bindings;
    axis_t axes[RANK];
    index_t runs;
} params_t;

#define BULK (int)(sizeof(BULK_T) / sizeof(source_t))

KERNEL gather_staged_gpu(POINTERS const params_t p)
{
    BIND(c, p);
    local BULK_T staged[CAPACITY / BULK];
    local const source_t *table = (local const source_t *)staged;
    const int words = (int)p.bindings.lookup[0].extent / BULK;
    const position_t stride = known_stride(p.axes[0]);

    FOR_EACH_GROUP(run, p.runs) {
        const position_t start = locate(origin(), p.axes + 1, RANK - 1, run);
        global const BULK_T *from = (global const BULK_T *)(c.source + start.of[AT_source]);
        _Pragma("unroll 4")
        for (int word = get_local_id(0); word < words; word += GROUP) staged[word] = from[word];
        barrier(CLK_LOCAL_MEM_FENCE);

        const index_t length = p.axes[0].extent.value;
        _Pragma("unroll 2")
        for (index_t first = get_local_id(0) * WIDTH; first < length; first += GROUP * WIDTH) {
            position_t at[WIDTH];
            inputs_t in[WIDTH];
            outputs_t out[WIDTH];
            spread(moved(start, stride, first), stride, at);
            load_pack(c, at, in);
            EACH_LANE(lane) {
                const entry_t entry = look_up(c, in[lane]);
                out[lane].target = entry.found ? table[entry.offset] : fill_value(c);
            }
            store_pack(c, at, out);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
