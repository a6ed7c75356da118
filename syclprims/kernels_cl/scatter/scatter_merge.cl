// The second launch of a split scatter_serial.cl. One work-item adds up the splits' tables, in
// order, for a range of the rows of one block, and writes the target. Groups share nothing.
//
// p.items  work-items in all
// common.cl and tables.cl describe the functors and the other parameters.

#include "scatter/tables.cl"

KERNEL scatter_merge(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const task_t task = find_task(&p, item, 0);
        finish_task(c, &p, task, task.block * p.splits.value, p.splits.value, task.first_row);
    }
}
