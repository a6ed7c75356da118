// A scatter in which one work-item applies a task's updates one after another, so it needs neither a
// sort nor atomics. Groups share nothing. It suits a CPU, and a GPU that has a line for each
// work-item.
//
// Few rows give each core a split of the entries and a table of its own, which scatter_merge.cl then
// adds up. Many rows give each core a range of them, and it skips the entries of other ranges.
//
// DIRECT       whether updates go straight into the target, with no table
// SPLIT        whether there are several splits. If not, a work-item has one table for all its tasks
// OWN_INDICES  whether each column has its own indices
// FILTERS      whether a batch of entries is first sifted for those in range. That takes no branch,
//              and lets their rows be prefetched
// p.entry_axes, p.entries, p.split_entries  the nest over the entries, its steps, and a split's
// p.tasks, p.chunk, p.items  tasks in all, tasks for each work-item, and work-items
// common.cl and tables.cl describe the functors and the other parameters.

#include "scatter/tables.cl"
#include "include/prefetch.cl"

#define BATCH 512
#define AHEAD 24

// The updates move along the kernel's inner axis: the columns, or else the entries.
INLINE position_t at_entry(const params_t *p, task_t task, index_t entry)
{
    return HAS_COLUMNS ? locate(task.at, p->entry_axes, RANK(p->entry_axes), entry)
                       : locate_inner(task.at, p->entry_axes, RANK(p->entry_axes), entry);
}

// The row within the task's range, or one that is past its end.
INLINE uindex_t row_at(context_t c, task_t task, position_t at)
{
    const entry_t row = look_up(c, load(c, at));
    return row.found ? row.offset - task.first_row : task.rows;
}

INLINE void apply(context_t c, const params_t *p, task_t task, index_t table, position_t at,
                  index_t row, index_t column)
{
    const acc_t update = update_at(c, at_column(p, at, column));
#if DIRECT
    const position_t target = locate(task.at, p->rows, RANK(p->rows), task.first_row + row);
    finish_element(c, at_column(p, target, column), update, 1);
#else
    global slot_t *slot = slot_at(c, p, table, row * task.width + column);
    *slot = added(*slot, update, 1);
#endif
}

INLINE void prefetch_row(context_t c, const params_t *p, task_t task, index_t table, index_t row)
{
#if DIRECT
    const position_t at = locate(task.at, p->rows, RANK(p->rows), task.first_row + row);
    global const target_t *start = c.target + at.of[AT_target];
#else
    global const slot_t *start = slot_at(c, p, table, row * task.width);
#endif
    if (HAS_COLUMNS) prefetch_bytes(start, min(task.width * (index_t)sizeof(*start), (index_t)512));
    else prefetch_line(start);
}

INLINE void apply_entries(context_t c, const params_t *p, task_t task, index_t table)
{
    const index_t start = task.split * p->split_entries;
    const index_t end = min(start + p->split_entries, p->entries);
#if FILTERS
    SCALAR_LOOP for (index_t first = start; first < end; first += BATCH) {
        index_t entries[BATCH], rows[BATCH], count = 0;
        SCALAR_LOOP for (index_t entry = first; entry < min(first + BATCH, end); entry++) {
            const uindex_t row = row_at(c, task, at_entry(p, task, entry));
            entries[count] = entry, rows[count] = row;
            count += row < task.rows;
        }
        SCALAR_LOOP for (index_t n = 0; n < count; n++) {
            prefetch_row(c, p, task, table, rows[min(n + AHEAD, count - 1)]);
            const position_t at = at_entry(p, task, entries[n]);
            EACH_COLUMN(column, task) apply(c, p, task, table, at, rows[n], column);
        }
    }
#else
    SCALAR_LOOP for (index_t entry = start; entry < end; entry++) {
        const position_t at = at_entry(p, task, entry);
        if (OWN_INDICES) {
            SCALAR_LOOP for (index_t column = 0; column < task.width; column++) {
                const uindex_t row = row_at(c, task, at_column(p, at, column));
                if (row < task.rows) apply(c, p, task, table, at, row, column);
            }
        } else {
            const uindex_t row = row_at(c, task, at);
            if (row < task.rows) EACH_COLUMN(column, task) apply(c, p, task, table, at, row, column);
        }
    }
#endif
}

KERNEL scatter_serial(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const index_t end = min((item + 1) * p.chunk, p.tasks);
        SCALAR_LOOP for (index_t number = item * p.chunk; number < end; number++) {
            const task_t task = find_task(&p, number, p.splits);
            const index_t table = SPLIT ? number : item;
#if !DIRECT
            VECTOR_LOOP for (index_t slot = 0; slot < task.rows * task.width; slot++)
                *slot_at(c, &p, table, slot) = empty_slot();
#endif
            apply_entries(c, &p, task, table);
#if !DIRECT && !SPLIT
            finish_task(c, &p, task, table, 1, task.first_row);
#endif
        }
    }
}
