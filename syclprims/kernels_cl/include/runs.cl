// Walks a range of a nest one run at a time. A run is a stretch of steps along axis 0: the range
// [3, 12) of a nest of 5 x 4 is three runs, of 2, 5 and 2 steps. Moving to the next run is an
// addition, and needs a division only when axis 1 wraps.

#include "include/nest.cl"

typedef struct {
    position_t at;  // of the run's first step
    index_t length; // of the run, and 0 at the end of the range
    index_t first;  // the flat index of the run's first step
    index_t column; // its place on axis 0
    index_t row;    // its place on axis 1
} run_t;

INLINE run_t run_from(const axis_t *axes, int rank, index_t first, index_t end)
{
    run_t run = {locate_inner(origin(), axes, rank, first), 0, first, first, 0};
    if (rank > 1) {
        const index_t rows = quotient(first, axes[0].extent);
        run.column -= rows * axes[0].extent.value;
        run.row = rows - quotient(rows, axes[1].extent) * axes[1].extent.value;
    }
    run.length = min(axes[0].extent.value - run.column, end - first);
    return run;
}

INLINE run_t next_run(run_t run, const axis_t *axes, int rank, index_t end)
{
    run.first += run.length;
    if (rank == 1) {
        run.length = 0;
        return run;
    }
    if (++run.row == axes[1].extent.value || run.column)
        return run_from(axes, rank, run.first, end);
    run.at = advance(run.at, axes[1].stride, 1);
    run.length = min(axes[0].extent.value, end - run.first);
    return run;
}

#define FOR_EACH_RUN(run, axes, rank, first, end)                      \
    for (run_t run = run_from(axes, rank, first, end); run.length > 0; \
         run = next_run(run, axes, rank, end))
