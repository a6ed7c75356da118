// Embedding bags on a CPU.
//
// One group takes a chunk of the bags, and its work-items are SIMD lanes. It reduces a bag one
// strip of columns at a time, in registers, while it prefetches the rows of later entries. With 8
// lanes and float rows of 64, a strip is a whole row, held in 8 registers.
//
// REGISTERS     registers across a strip, which is no wider than a row
// AHEAD         how many entries ahead to prefetch
// UNROLL        entries in a block
// p.runs        output rows in all
// p.chunk       output rows for each group
// p.contiguous  whether one bag's entries run on into the next bag's, so that prefetches may too
// common.cl describes the other parameters and the functors.

#include "bag/common.cl"
#include "include/prefetch.cl"

#define STRIP (REGISTERS * GROUP_SIZE)
#define EACH_REGISTER(k) UNROLLED for (int k = 0; k < REGISTERS; k++)

INLINE void prefetch_strip(global const table_t *start)
{
    UNROLLED for (int column = 0; column < STRIP; column += CACHE_LINE / sizeof(table_t))
        prefetch_line(start + column);
    prefetch_line(start + STRIP - 1);
}

INLINE void reduce_strip(context_t c, const params_t *p, position_t at, bag_t bag,
                         index_t last_entry)
{
    const index_t lane = get_local_id(0);
    total_t totals[REGISTERS];
    EACH_REGISTER(k) totals[k] = empty_total();

    for (index_t first = bag.first; first < bag.end; first += UNROLL) {
        acc_t block[REGISTERS];
        EACH_REGISTER(k) block[k] = identity();
        ROLLED for (index_t entry = first; entry < min(first + UNROLL, bag.end); entry++) {
            global const table_t *strip = c.table + at.of[AT_table];
            const position_t later = advance(at, p->entry_stride, min(entry + AHEAD, last_entry));
            prefetch_strip(strip + likely_offset(c, load(c, later)));

            const inputs_t in = load(c, advance(at, p->entry_stride, entry));
            const entry_t row = look_up(c, in);
            EACH_REGISTER(k) {
                const table_t value = row.found ? strip[row.offset + k * GROUP_SIZE + lane] : 0;
                block[k] = merge(block[k], map(value, in));
            }
        }
        EACH_REGISTER(k) totals[k] = add_block(totals[k], block[k]);
    }
    EACH_REGISTER(k)
        store(c, advance(at, inner_stride(p->axes[0]), k * GROUP_SIZE + lane),
              finish_bag(totals[k].value, bag));
}

KERNEL bag_rows_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const index_t columns = p.axes[0].extent.value;
    const index_t first = get_group_id(0) * p.chunk, end = min(first + p.chunk, p.runs);

    for (index_t run = first; run < end; run++) {
        const position_t row = locate(origin(), p.axes + 1, RANK(p.axes) - 1, run);
        const bag_t bag = bag_at(c, &p, row);
        const index_t bags_in_reach = p.contiguous ? p.bags - row.of[AT_bag] : 1;
        const index_t last_entry = bags_in_reach * p.entries - 1;
        // The last strip steps back to overlap the one before, which is cheaper than masks.
        for (index_t column = 0; column < columns; column += STRIP) {
            const index_t left = min(column, columns - STRIP);
            reduce_strip(c, &p, advance(row, inner_stride(p.axes[0]), left), bag, last_entry);
        }
    }
}
