// A running sum over the work-items of a group, whose size is 1 or a multiple of SCAN_WIDTH.
//
// The file that includes this gives word_t, an unsigned integer.

#define SCAN_WIDTH 16
#define SCAN_WORDS (GROUP_SIZE + GROUP_SIZE / SCAN_WIDTH)

// The sum of `value` over the work-items before this one. A barrier must come between two calls.
INLINE word_t sum_before(local word_t *shared, word_t value)
{
    if (GROUP_SIZE == 1) return 0;
    const int item = get_local_id(0), own = item % SCAN_WIDTH, row = item / SCAN_WIDTH;
    shared[item] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    word_t sum = 0;
    UNROLLED for (int k = 0; k < SCAN_WIDTH - 1; k++) sum += k < own ? shared[item - own + k] : 0;
    if (own == SCAN_WIDTH - 1) shared[GROUP_SIZE + row] = sum + value;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED for (int k = 0; k < GROUP_SIZE / SCAN_WIDTH - 1; k++)
        sum += k < row ? shared[GROUP_SIZE + k] : 0;
    return sum;
}
