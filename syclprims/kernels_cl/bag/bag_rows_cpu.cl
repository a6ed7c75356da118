// Bags on a CPU.
//
// One group takes a chunk of the bags, and its work-items are SIMD lanes. It reduces a bag one
// strip of columns at a time, in registers, while it prefetches the rows of later entries. With 16
// lanes and float rows of 100, a strip is a whole row, held in 7 registers. The last steps back to
// end with the strip, which is cheaper than a mask.
//
// REGISTERS     registers across a strip
// UNROLL        entries in a block
// p.ahead       how many entries ahead to prefetch
// p.strip       columns in a strip, which is no wider than a row
// p.outputs     output rows in all
// p.chunk       output rows for each group
// p.contiguous  whether one bag's entries run on into the next bag's, so that prefetches may too
// p.bags
// common.cl and chunks.cl describe the other parameters and the functors.

#define BRANCHES_ON_INDEX true

#include "bag/common.cl"
#include "include/prefetch.cl"

#define EACH_REGISTER(k) UNROLLED for (int k = 0; k < REGISTERS; k++)

INLINE index_t own_column(const params_t *p, int k)
{
    return (k == REGISTERS - 1 ? p->strip - GROUP_SIZE : k * GROUP_SIZE) + get_local_id(0);
}

INLINE void prefetch_columns(const params_t *p, global const uchar *start, int element_bytes)
{
    UNROLLED for (int byte = 0; byte < REGISTERS * GROUP_SIZE * element_bytes; byte += CACHE_LINE)
        prefetch_line(start + byte);
    prefetch_line(start + p->strip * element_bytes - 1);
}

INLINE void prefetch_entry(context_t c, const params_t *p, position_t at, index_t entry)
{
    const index_t bags_in_reach = p->contiguous ? p->bags - at.of[AT_bag] : 1;
    const position_t step = entry_step(c, p, min(entry, bags_in_reach * p->entries - 1));
#if LOOKS_UP
    const index_t offset = likely_offset(c, load(c, advance(at, step, 1)));
#else
    const index_t offset = step.of[AT_table];
#endif
    global const table_t *row = c.table + at.of[AT_table] + offset;
    prefetch_columns(p, (global const uchar *)row, sizeof(table_t));
}

// Runs skip rows of the target, which the hardware can't foresee. `start` is that of an earlier
// bag.
INLINE void prefetch_run(context_t c, const params_t *p, position_t start)
{
#if RUNS && !WRITES_CHUNKS
    const index_t row = c.keys[min(start.of[AT_bag] + p->ahead, p->entries - 1)];
    const position_t at = locate(start, p->runs, RANK(p->runs), row);
    prefetch_columns(p, (global const uchar *)(c.target + at.of[AT_target]), sizeof(target_t));
#endif
}

INLINE void add_entries(context_t c, const params_t *p, const position_t *at, index_t first,
                        index_t end, total_t *totals)
{
    global const table_t *strip = c.table + at->of[AT_table];
    for (; first < end; first += UNROLL) {
        acc_t block[REGISTERS];
        EACH_REGISTER(k) block[k] = identity();
        ROLLED for (index_t entry = first; entry < min(first + UNROLL, end); entry++) {
            prefetch_entry(c, p, *at, entry + p->ahead);
            const position_t step = entry_step(c, p, entry);
            const inputs_t in = load(c, advance(*at, step, 1));
            const row_t row = row_of(c, in, step);
            EACH_REGISTER(k) {
                const table_t value = row.found ? strip[row.offset + own_column(p, k)] : 0;
                block[k] = merge(block[k], map(c, value, in));
            }
        }
        EACH_REGISTER(k) totals[k] = add_block(totals[k], block[k]);
    }
}

#if CHUNKED
INLINE void add_partials(context_t c, const params_t *p, const position_t *at, index_t chunk,
                         index_t end, total_t *totals)
{
    ROLLED for (; chunk < end; chunk++) {
        global const acc_t *strip = c.partial + chunk * p->chunk_stride + at->of[AT_partial];
        EACH_REGISTER(k) totals[k] = add_block(totals[k], strip[own_column(p, k)]);
    }
}
#endif

#include "bag/chunks.cl"

KERNEL bag_rows_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    const position_t stride = inner_stride(p.axes[0]);
    const index_t columns = p.axes[0].extent.value;
    const index_t first = get_group_id(0) * p.chunk, end = min(first + p.chunk, p.outputs);

    for (index_t output = first; output < end; output++) {
        const position_t start = locate(origin(), p.axes + 1, RANK(p.axes) - 1, output);
        prefetch_run(c, &p, start);
        bag_t bag;
        if (!find_bag(c, &p, start, &bag)) continue;
        // The last strip steps back too. In place, no column must be added to twice.
        for (index_t column = 0; column < columns; column += p.strip) {
            const index_t left = min(column, columns - p.strip);
            const position_t at = advance(bag.at, stride, left);
            total_t totals[REGISTERS];
            EACH_REGISTER(k) totals[k] = empty_total();
            add_bag(c, &p, &at, bag, totals);
            EACH_REGISTER(k) {
                const index_t x = own_column(&p, k);
                const position_t own = advance(at, stride, x);
                if (!IN_PLACE || x >= max(column - left, (index_t)k * GROUP_SIZE))
                    store(c, own, FINISH(totals[k].value, own, bag, c.old[own.of[AT_old]]));
            }
        }
    }
}
