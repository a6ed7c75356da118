// A reduction on a GPU whose innermost axis is kept. A group is a grid: work-items side by side
// read neighbouring packs of a row, and those above one another share a pack's rows. The grid is
// as wide as the rows, whatever their width, so narrow ones are still read as one stream.
// With a grid one work-item tall, this also serves reduced rows that are very short.

#include "lib/columns.cl"
#include "lib/teams.cl"

typedef struct {
    bindings_t bindings;
    reduction_t r;
    index_t packs;    // of outputs
    divisor_t across; // the grid's width
    index_t down;     // and its height
    divisor_t strips; // grids side by side
    index_t groups;   // strips times parts
} params_t;

KERNEL reduce_columns_gpu(POINTERS const params_t p)
{
    BIND(c, p);
    local acc_t shared[GROUP * WIDTH];
    const int y = quotient(get_local_id(0), p.across), x = get_local_id(0) - y * p.across.value;

    FOR_EACH_GROUP(group, p.groups) {
        const index_t part = quotient(group, p.strips);
        const index_t pack = (group - part * p.strips.value) * p.across.value + x;
        const bool busy = pack < p.packs && y < p.down;
        const position_t top = locate_known(origin(), p.r.kept, KEPT, busy ? pack * WIDTH : 0);

        acc_t accs[WIDTH];
        fold_columns(c, &p.r, top, part * p.r.part_steps + y, p.down,
                     busy ? part_end(&p.r, part) : 0, accs);
        fold_team(shared, accs, WIDTH, y, p.down, p.across.value, 1);

        if (busy && y == 0) {
            position_t at[WIDTH];
            outputs_t out[WIDTH];
            spread(moved(top, p.r.part_stride, part), known_stride(p.r.kept[0]), at);
            EACH_LANE(lane) out[lane] = finish(c, accs[lane]);
            store_pack(c, at, out);
        }
    }
}
