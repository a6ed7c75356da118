// Copies on a CPU with non-temporal stores. They bypass the cache, which saves reading each line of
// the output before it is written. They pay only for whole lines, so the partial lines at the two
// ends of a copy get ordinary stores.
//
// SOURCE_SPACE  the address space that is copied from

#include "generated.cl"
#include "include/prefetch.cl"

typedef struct __attribute__((packed)) {
    uint8 vector;
} half_line_t;

INLINE void copy_elements(global uchar *to, SOURCE_SPACE const uchar *from, index_t step,
                          index_t first, index_t end)
{
    SCALAR_LOOP for (index_t byte = first; byte < end; byte += sizeof(target_t))
        *(global target_t *)(to + byte) = *(SOURCE_SPACE const target_t *)(from + byte * step);
}

// `step` is 1 to copy the bytes at `from`, or 0 to repeat `pattern`, whose element is at `from`.
INLINE void copy_non_temporal(global uchar *to, SOURCE_SPACE const uchar *from, index_t step,
                              uint8 pattern, index_t bytes)
{
    const index_t head = min((index_t)(-(size_t)to % CACHE_LINE), bytes);
    const index_t tail = head + (bytes - head) / CACHE_LINE * CACHE_LINE;
    if (tail < bytes) prefetch_line(to + tail);
    ROLLED for (index_t line = head; line < tail; line += CACHE_LINE)
        UNROLLED for (int k = 0; k < 2; k++)
            __builtin_nontemporal_store(
                step ? ((SOURCE_SPACE const half_line_t *)(from + line))[k].vector : pattern,
                (global uint8 *)(to + line) + k);
    copy_elements(to, from, step, 0, head);
    copy_elements(to, from, step, tail, bytes);
}
