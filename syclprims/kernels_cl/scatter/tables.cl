// The tasks of scatter_serial.cl, and the tables in which they accumulate.
//
// A task has a block of lines, a range of the rows, and a split of the entries. A block is one
// line, or a strip of columns: neighbouring lines. A table has a slot for each of the task's
// elements.
//
// HAS_COLUMNS  whether blocks are strips
// WIDE_STRIPS  whether they are adjacent in memory, and fill a vector
// HAS_RANGES   whether there are several ranges
// UNIT_ROWS    whether the rows are successive elements of the target, and of `old`
// WIDE_T       if defined, a double type in which single floats are summed without compensation
// TWO_SUM      whether doubles are summed with their exact errors, in fewer steps than Kahan's way
// p.rows, p.row_count  the nest over the target's indexed axes, and its steps
// p.lines, p.columns   the nest from block to block, and the axis that strips cut
// p.strips, p.strip_width
// p.ranges, p.range_rows
// p.splits
// p.table_slots

#include "scatter/common.cl"

typedef struct {
#ifdef WIDE_T
    WIDE_T sum;
#elif TWO_SUM
    acc_t sum, cut;
#else
    total_t total;
#endif
#if NEEDS_SIZE
    index_t size;
#endif
} slot_t;

#ifdef COMPLEX
#define CONVERTED(type, value) __builtin_convertvector(value, type)
#define IS_IDENTITY(acc) all(acc == identity())
#else
#define CONVERTED(type, value) (type)(value)
#define IS_IDENTITY(acc) (acc == identity())
#endif

#ifdef WIDE_T
INLINE slot_t empty_slot(void) { return (slot_t){(WIDE_T)0}; }
INLINE acc_t value_of(slot_t slot) { return CONVERTED(acc_t, slot.sum); }
#elif TWO_SUM
INLINE slot_t empty_slot(void) { return (slot_t){identity()}; }
INLINE acc_t value_of(slot_t slot) { return isfinite(slot.cut) ? slot.sum + slot.cut : slot.sum; }
#else
INLINE slot_t empty_slot(void) { return (slot_t){empty_total()}; }
INLINE acc_t value_of(slot_t slot) { return slot.total.value; }
#endif

INLINE index_t size_of(slot_t slot)
{
#if NEEDS_SIZE
    return slot.size;
#else
    return !IS_IDENTITY(value_of(slot));
#endif
}

// Adds the reduction of `size` later updates.
INLINE slot_t added(slot_t slot, acc_t acc, index_t size)
{
#ifdef WIDE_T
    slot.sum += CONVERTED(WIDE_T, acc);
#elif TWO_SUM
    const acc_t sum = slot.sum + acc, taken = sum - slot.sum;
    slot.cut += (slot.sum - (sum - taken)) + (acc - taken);
    slot.sum = sum;
#else
    if (!TAKES_LAST || size) slot.total = add_block(slot.total, acc);
#endif
#if NEEDS_SIZE
    slot.size += size;
#endif
    return slot;
}

typedef struct {
    position_t at; // of its first line
    index_t block, split, width, first_row, rows;
} task_t;

// `number` counts the ranges of every block.
INLINE task_t find_task(const params_t *p, index_t number, index_t split)
{
    const index_t block = HAS_RANGES ? quotient(number, p->ranges) : number;
    const index_t line = HAS_COLUMNS ? quotient(block, p->strips) : block;
    const index_t left = HAS_COLUMNS ? (block - line * p->strips.value) * p->strip_width : 0;
    const index_t first_row = HAS_RANGES ? (number - block * p->ranges.value) * p->range_rows : 0;
    return (task_t){
        advance(locate(origin(), p->lines, RANK(p->lines), line), p->columns.stride, left),
        block,
        split,
        HAS_COLUMNS ? min(p->strip_width, p->columns.extent.value - left) : 1,
        first_row,
        HAS_RANGES ? min(p->range_rows, p->row_count - first_row) : p->row_count,
    };
}

// `row` counts from the start of the task's range.
INLINE position_t at_row(const params_t *p, task_t task, index_t row)
{
    if (!UNIT_ROWS) return locate(task.at, p->rows, RANK(p->rows), task.first_row + row);
    task.at.of[AT_target] += task.first_row + row;
#if READS_OLD
    task.at.of[AT_old] += task.first_row + row;
#endif
    return task.at;
}

INLINE position_t at_column(const params_t *p, position_t at, index_t column)
{
    return HAS_COLUMNS ? advance(at, inner_stride(p->columns), column) : at;
}

#if WIDE_STRIPS
#define COLUMN_LOOP VECTOR_LOOP
#else
#define COLUMN_LOOP SCALAR_LOOP
#endif
#if UNIT_ROWS
#define ROW_LOOP VECTOR_LOOP
#else
#define ROW_LOOP SCALAR_LOOP
#endif
// With one column, the loop disappears.
#define EACH_COLUMN(column, task) \
    COLUMN_LOOP for (index_t column = 0; column < (HAS_COLUMNS ? (task).width : 1); column++)
#define EACH_ROW(row, task) ROW_LOOP for (index_t row = 0; row < (task).rows; row++)

#if !DIRECT
INLINE global slot_t *slot_at(context_t c, const params_t *p, index_t table, index_t slot)
{
    return (global slot_t *)c.tables + table * p->table_slots + slot;
}

// Writes a task's elements of the target from the `count` tables that start at `table`. The task's
// first row is their row `top`.
INLINE void finish_task(context_t c, const params_t *p, task_t task, index_t table, index_t count,
                        index_t top)
{
    EACH_ROW(row, task) {
        const position_t at = at_row(p, task, row);
        EACH_COLUMN(column, task) {
            const index_t place = (top + row) * task.width + column;
            slot_t slot = *slot_at(c, p, table, place);
            SCALAR_LOOP for (index_t later = 1; later < count; later++) {
                const slot_t theirs = *slot_at(c, p, table + later, place);
                slot = added(slot, value_of(theirs), size_of(theirs));
            }
            finish_element(c, at_column(p, at, column), value_of(slot), size_of(slot));
        }
    }
}
#endif
