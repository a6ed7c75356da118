// Embedding bags: each work-item pools one pack of one bag, so on a GPU neighbours read a table row
// together. With WIDTH 1 it takes any strides.
//
// UNROLL  rows in flight

#include "lib/bags.cl"

typedef struct {
    bindings_t bindings;
    pooling_t pooling;
    index_t items;
} params_t;

// Pools `count` entries from `first` on. `count` must be a constant.
INLINE void add_entries(context_t c, const pooling_t *p, const position_t *at, index_t first,
                        int count, total_t *totals)
{
    inputs_t in[UNROLL];
    entry_t entries[UNROLL];
    struct { table_t table; } rows[UNROLL][WIDTH];
    UNROLLED for (int k = 0; k < count; k++)
        in[k] = load(c, moved(at[0], p->entry_stride, first + k));
    UNROLLED for (int k = 0; k < count; k++) entries[k] = look_up(c, in[k]);
    UNROLLED for (int k = 0; k < count; k++) {
        EACH_LANE(lane) rows[k][lane].table = 0;
        if (entries[k].found) {
            LOAD_LANES(rows[k], entries[k].offset, table)
        }
    }
    EACH_LANE(lane) {
        acc_t block[UNROLL];
        UNROLLED for (int k = 0; k < count; k++) block[k] = map(rows[k][lane].table, in[k]);
        totals[lane] = add_block(totals[lane], fold_pairwise(block, count));
    }
}

KERNEL bag_packs(POINTERS const params_t p)
{
    BIND(c, p);
    FOR_EACH_ITEM(item, p.items) {
        position_t at[WIDTH];
        spread(locate_known(origin(), p.pooling.axes, RANK, item * WIDTH),
               known_stride(p.pooling.axes[0]), at);
        const bag_t bag = bag_at(c, &p.pooling, at[0]);

        total_t totals[WIDTH];
        EACH_LANE(lane) totals[lane] = no_total();
        index_t entry = bag.first;
        ROLLED for (; entry + UNROLL <= bag.end; entry += UNROLL)
            add_entries(c, &p.pooling, at, entry, UNROLL, totals);
        ROLLED for (; entry + 2 <= bag.end; entry += 2)
            add_entries(c, &p.pooling, at, entry, 2, totals);
        if (entry < bag.end) add_entries(c, &p.pooling, at, entry, 1, totals);

        outputs_t out[WIDTH];
        EACH_LANE(lane) out[lane] = finish_bag(totals[lane].value, bag);
        store_pack(c, at, out);
    }
}
