// Embedding bags: each work-item pools one pack of one bag, so on a GPU neighbours read a table row
// together. With WIDTH 1 it takes any strides.
//
// A long bag would leave a GPU idle, and a driver resets one whose kernel runs for many seconds. So
// a first launch may pool equal chunks of the entries, and the second then adds up whole chunks.
//
// UNROLL         rows in flight
// WRITES_CHUNKS  whether this is the first of two launches. Its `bag` counter numbers the chunks
// READS_CHUNKS   whether this is the second

#include "lib/bags.cl"

typedef struct {
    bindings_t bindings;
    pooling_t pooling;
    index_t items;
    index_t chunk_shift, chunk_stride; // a chunk has 2^chunk_shift entries
} params_t;

// Whether the first launch pools a chunk: it skips those that don't lie within one bag.
INLINE bool is_pooled(context_t c, const params_t *p, index_t chunk)
{
#if RAGGED
    const long first = chunk << p->chunk_shift, end = (chunk + 1) << p->chunk_shift;
    index_t low = 0, high = p->pooling.bags; // closes in on the first bag that starts after `first`
    long next_start = end;
    ROLLED while (low < high) {
        const index_t middle = low + (high - low) / 2;
        const long start = convert_long_sat(c.offsets[middle * p->pooling.offset_stride]);
        if (start <= first) low = middle + 1;
        else high = middle, next_start = start;
    }
    return next_start >= end;
#else
    return true;
#endif
}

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

INLINE void add_range(context_t c, const pooling_t *p, const position_t *at, index_t entry,
                      index_t end, total_t *totals)
{
    ROLLED for (; entry + UNROLL <= end; entry += UNROLL)
        add_entries(c, p, at, entry, UNROLL, totals);
    ROLLED for (; entry + 2 <= end; entry += 2) add_entries(c, p, at, entry, 2, totals);
    if (entry < end) add_entries(c, p, at, entry, 1, totals);
}

INLINE void add_bag(context_t c, const params_t *p, const position_t *at, bag_t bag,
                    total_t *totals)
{
#if READS_CHUNKS
    ROLLED for (index_t entry = bag.first, end; entry < bag.end; entry = end) {
        const index_t chunk = entry >> p->chunk_shift;
        end = min((chunk + 1) << p->chunk_shift, bag.end);
        if ((end - entry) >> p->chunk_shift && is_pooled(c, p, chunk)) {
            global const acc_t *pooled = c.chunks + chunk * p->chunk_stride;
            EACH_LANE(lane) totals[lane] = add_block(totals[lane], pooled[at[lane].of[AT_chunks]]);
        } else {
            add_range(c, &p->pooling, at, entry, end, totals);
        }
    }
#else
    add_range(c, &p->pooling, at, bag.first, bag.end, totals);
#endif
}

KERNEL bag_packs(POINTERS const params_t p)
{
    BIND(c, p);
    FOR_EACH_ITEM(item, p.items) {
        position_t at[WIDTH];
        spread(locate_known(origin(), p.pooling.axes, RANK, item * WIDTH),
               known_stride(p.pooling.axes[0]), at);
        total_t totals[WIDTH];
        EACH_LANE(lane) totals[lane] = no_total();
        outputs_t out[WIDTH];
#if WRITES_CHUNKS
        const index_t chunk = at[0].of[AT_bag];
        if (!is_pooled(c, &p, chunk)) continue;
        add_bag(c, &p, at, (bag_t){chunk << p.chunk_shift, (chunk + 1) << p.chunk_shift}, totals);
        EACH_LANE(lane) out[lane] = (outputs_t){totals[lane].value};
#else
        const bag_t bag = bag_at(c, &p.pooling, at[0]);
        add_bag(c, &p, at, bag, totals);
        EACH_LANE(lane) out[lane] = finish_bag(totals[lane].value, bag);
#endif
        store_pack(c, at, out);
    }
}
