// Embedding bags on a CPU. A group's work-items are the lanes of one SIMD register, and pool a
// range of bags, a strip of columns at a time in registers, while later rows are prefetched.
//
// VECTORS  registers across a strip, which is no wider than a row
// AHEAD    how many entries ahead to prefetch
// UNROLL   entries in a block

#include "lib/bags.cl"
#include "lib/prefetch.cl"

typedef struct {
    bindings_t bindings;
    pooling_t pooling;
    index_t runs, piece; // output rows in all, and for each group
    index_t flat;        // whether one bag's entries run on into the next bag's
} params_t;

#define STRIP (VECTORS * GROUP)
#define EACH_VECTOR(k) UNROLLED for (int k = 0; k < VECTORS; k++)

INLINE void prefetch_strip(global const table_t *start)
{
    UNROLLED for (int column = 0; column < STRIP; column += CACHE_LINE / sizeof(table_t))
        prefetch_line(start + column);
    prefetch_line(start + STRIP - 1);
}

INLINE void pool_strip(context_t c, const pooling_t *p, position_t at, bag_t bag,
                       index_t last_entry)
{
    const index_t lane = get_local_id(0);
    total_t totals[VECTORS];
    EACH_VECTOR(k) totals[k] = no_total();

    for (index_t first = bag.first; first < bag.end; first += UNROLL) {
        acc_t block[VECTORS];
        EACH_VECTOR(k) block[k] = identity();
        ROLLED for (index_t entry = first; entry < min(first + UNROLL, bag.end); entry++) {
            global const table_t *strip = c.table + at.of[AT_table];
            const position_t later = moved(at, p->entry_stride, min(entry + AHEAD, last_entry));
            prefetch_strip(strip + likely_offset(c, load(c, later)));

            const inputs_t in = load(c, moved(at, p->entry_stride, entry));
            const entry_t row = look_up(c, in);
            EACH_VECTOR(k) {
                const table_t value = row.found ? strip[row.offset + k * GROUP + lane] : 0;
                block[k] = merge(block[k], map(value, in));
            }
        }
        EACH_VECTOR(k) totals[k] = add_block(totals[k], block[k]);
    }
    EACH_VECTOR(k)
        store(c, moved(at, known_stride(p->axes[0]), k * GROUP + lane),
              finish_bag(totals[k].value, bag));
}

KERNEL bag_rows_cpu(POINTERS const params_t p)
{
    BIND(c, p);
    const pooling_t *pooling = &p.pooling;
    const index_t columns = pooling->axes[0].extent.value;
    const index_t first = get_group_id(0) * p.piece, end = min(first + p.piece, p.runs);

    for (index_t run = first; run < end; run++) {
        const position_t row = locate(origin(), pooling->axes + 1, RANK - 1, run);
        const bag_t bag = bag_at(c, pooling, row);
        const index_t bags_in_reach = p.flat ? pooling->bags - row.of[AT_bag] : 1;
        const index_t last_entry = bags_in_reach * pooling->entries - 1;
        // The last strip steps back to overlap its neighbour, which is cheaper than masks.
        for (index_t column = 0; column < columns; column += STRIP) {
            const index_t left = min(column, columns - STRIP);
            const position_t at = moved(row, known_stride(pooling->axes[0]), left);
            pool_strip(c, pooling, at, bag, last_entry);
        }
    }
}
