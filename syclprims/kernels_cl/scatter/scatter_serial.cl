// A scatter in which one work-item applies a task's updates one after another, so it needs neither
// a sort nor atomics. Groups share nothing. It suits a CPU. A GPU uses it for a few direct updates,
// such as to a cache, with a work-item for each line.
//
// Few rows give each core a split of the entries and a table of its own, which scatter_merge.cl
// then adds up. Many rows give each core a range of them, and it skips the entries of other ranges.
//
// DIRECT       whether updates go straight into the target, with no table
// COPIES       whether a direct task first copies its part of `old` there, while it is in the cache
// SPLIT        whether there are several splits. If not, a work-item has one table for all its
//              tasks
// OWN_INDICES  whether each column has its own indices
// FILTERS      whether a batch of entries is first sifted for those in range. That takes no branch,
//              and lets their rows be prefetched
// p.entry_axes, p.entries, p.split_entries  the nest over the entries, its steps, and a split's
// p.tasks, p.chunk, p.items  tasks in all, tasks for each work-item, and work-items
// common.cl and tables.cl describe the functors and the other parameters.

#include "scatter/tables.cl"

#define BATCH 1024
#define BLOCK 8
#define AHEAD 32
#define MOST_PREFETCHED_BYTES 512

// The updates move along the kernel's inner axis: the columns, or else the entries.
INLINE position_t at_entry(const params_t *p, task_t task, index_t entry)
{
    return HAS_COLUMNS ? locate(task.at, p->entry_axes, RANK(p->entry_axes), entry)
                       : locate_inner(task.at, p->entry_axes, RANK(p->entry_axes), entry);
}

// The row within the task's range, or one that is past its end.
INLINE uindex_t row_at(context_t c, task_t task, position_t at)
{
    const entry_t row = find_row(c, load(c, at));
    return row.found ? row.offset - task.first_row : task.rows;
}

// Applies the reduction of `size` updates.
INLINE void apply(context_t c, const params_t *p, task_t task, index_t table, index_t row,
                  index_t column, acc_t acc, index_t size)
{
#if DIRECT
    const position_t at = at_column(p, at_row(p, task, row), column);
    store(c, at, finish(c, acc, at, 1, c.target[at.of[AT_target]]));
#else
    global slot_t *slot = slot_at(c, p, table, row * task.width + column);
    *slot = added(*slot, acc, size);
#endif
}

INLINE void apply_entry(context_t c, const params_t *p, task_t task, index_t table, position_t at,
                        index_t row)
{
    EACH_COLUMN(column, task)
        apply(c, p, task, table, row, column, update_at(c, at_column(p, at, column)), 1);
}

#if FILTERS
#include "include/prefetch.cl"

INLINE void prefetch_row(context_t c, const params_t *p, task_t task, index_t table, index_t row)
{
#if DIRECT
    global const target_t *start = c.target + at_row(p, task, row).of[AT_target];
#else
    global const slot_t *start = slot_at(c, p, table, row * task.width);
#endif
    const index_t bytes = min(task.width * (index_t)sizeof(*start), (index_t)MOST_PREFETCHED_BYTES);
    if (WIDE_STRIPS) prefetch_bytes(start, bytes);
    else prefetch_line(start);
}

// Updates to one row would each wait for the last, so they are first reduced in blocks.
INLINE void apply_to_one_row(context_t c, const params_t *p, task_t task, index_t table,
                             index_t first, index_t row)
{
    SCALAR_LOOP for (index_t entry = first; entry < first + BATCH; entry += BLOCK)
        EACH_COLUMN(column, task) {
            acc_t block[BLOCK];
            UNROLLED for (int k = 0; k < BLOCK; k++)
                block[k] = update_at(c, at_column(p, at_entry(p, task, entry + k), column));
            apply(c, p, task, table, row, column, reduce_block(block, BLOCK), BLOCK);
        }
}

// Adds those of `count` entries, a constant, that are in range to the lists. It returns their
// length.
INLINE index_t sift(context_t c, const params_t *p, task_t task, index_t first, int count,
                    index_t *entries, index_t *rows, index_t length)
{
    uindex_t found[BLOCK];
    UNROLLED for (int k = 0; k < count; k++)
        found[k] = row_at(c, task, at_entry(p, task, first + k));
    UNROLLED for (int k = 0; k < count; k++) {
        entries[length] = first + k, rows[length] = found[k];
        length += found[k] < task.rows;
    }
    return length;
}

INLINE void apply_batch(context_t c, const params_t *p, task_t task, index_t table, index_t first,
                        index_t end)
{
    index_t entries[BATCH], rows[BATCH + AHEAD], count = 0, entry = first;
    SCALAR_LOOP for (; entry + BLOCK <= end; entry += BLOCK)
        count = sift(c, p, task, entry, BLOCK, entries, rows, count);
    SCALAR_LOOP for (; entry < end; entry++)
        count = sift(c, p, task, entry, 1, entries, rows, count);
    index_t equal = 0;
    if (count == BATCH) SCALAR_LOOP while (equal < BATCH && rows[equal] == rows[0]) equal++;
    if (equal == BATCH) {
        apply_to_one_row(c, p, task, table, first, rows[0]);
        return;
    }
    UNROLLED for (int n = 0; n < AHEAD; n++) rows[count + n] = 0;
    index_t n = 0;
    SCALAR_LOOP for (; !HAS_COLUMNS && n + BLOCK <= count; n += BLOCK) {
        index_t row[BLOCK];
        acc_t update[BLOCK];
        UNROLLED for (int k = 0; k < BLOCK; k++) {
            prefetch_row(c, p, task, table, rows[n + k + AHEAD]);
            row[k] = rows[n + k], update[k] = update_at(c, at_entry(p, task, entries[n + k]));
        }
        UNROLLED for (int k = 0; k < BLOCK; k++) apply(c, p, task, table, row[k], 0, update[k], 1);
    }
    SCALAR_LOOP for (; n < count; n++) {
        prefetch_row(c, p, task, table, rows[n + AHEAD]);
        apply_entry(c, p, task, table, at_entry(p, task, entries[n]), rows[n]);
    }
}
#endif

INLINE void apply_entries(context_t c, const params_t *p, task_t task, index_t table)
{
    const index_t start = task.split * p->split_entries;
    const index_t end = SPLIT ? min(start + p->split_entries, p->entries) : p->entries;
#if FILTERS
    SCALAR_LOOP for (index_t first = start; first < end; first += BATCH)
        apply_batch(c, p, task, table, first, min(first + BATCH, end));
#elif OWN_INDICES
    SCALAR_LOOP for (index_t entry = start; entry < end; entry++)
        SCALAR_LOOP for (index_t column = 0; column < task.width; column++) {
            const position_t at = at_column(p, at_entry(p, task, entry), column);
            const uindex_t row = row_at(c, task, at);
            if (row < task.rows) apply(c, p, task, table, row, column, update_at(c, at), 1);
        }
#else
    index_t entry = start;
    SCALAR_LOOP for (; !HAS_COLUMNS && entry + BLOCK <= end; entry += BLOCK) {
        uindex_t row[BLOCK];
        UNROLLED for (int k = 0; k < BLOCK; k++)
            row[k] = row_at(c, task, at_entry(p, task, entry + k));
        UNROLLED for (int k = 0; k < BLOCK; k++)
            if (row[k] < task.rows)
                apply_entry(c, p, task, table, at_entry(p, task, entry + k), row[k]);
    }
    SCALAR_LOOP for (; entry < end; entry++) {
        const position_t at = at_entry(p, task, entry);
        const uindex_t row = row_at(c, task, at);
        if (row < task.rows) apply_entry(c, p, task, table, at, row);
    }
#endif
}

INLINE void start_task(context_t c, const params_t *p, task_t task, index_t table)
{
#if !DIRECT
    VECTOR_LOOP for (index_t slot = 0; slot < task.rows * task.width; slot++)
        *slot_at(c, p, table, slot) = empty_slot();
#elif COPIES
    EACH_ROW(row, task) EACH_COLUMN(column, task)
        finish_element(c, at_column(p, at_row(p, task, row), column), identity(), 0);
#endif
}

KERNEL scatter_serial(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const index_t end = min((item + 1) * p.chunk, p.tasks);
        SCALAR_LOOP for (index_t number = item * p.chunk; number < end; number++) {
            const index_t rest = SPLIT ? quotient(number, p.splits) : number;
            const task_t task = find_task(&p, rest, SPLIT ? number - rest * p.splits.value : 0);
            const index_t table = SPLIT ? number : item;
            start_task(c, &p, task, table);
            apply_entries(c, &p, task, table);
#if !DIRECT && !SPLIT
            finish_task(c, &p, task, table, 1, 0);
#endif
        }
    }
}
