// What the functors of a rowwise problem pass to each other. passes.cl describes them.

#include "include/base.cl"

typedef REAL_T real_t;

// What is kept of an element from one pass to the next.
typedef struct {
    real_t of[HELD_VALUES];
} held_t;

// What is known of a row. Member `pass + j` is the statistic from term `j` of this pass.
typedef struct {
    real_t of[STATISTICS];
} stats_t;

typedef struct {
    real_t terms[LAST_TERMS];
    held_t held;
} step_t;
