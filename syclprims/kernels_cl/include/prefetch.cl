// Software prefetch on a CPU. The hardware prefetcher follows strides, but not a user's indices.

#include "include/base.cl"

#define CACHE_LINE 64

INLINE void prefetch_line(global const void *address)
{
#ifndef SYCLPRIMS_SPIRV // the SPIR-V writer ends its process on meeting this hint
    __builtin_prefetch((const void *)(size_t)address);
#endif
}

INLINE void prefetch_bytes(global const void *start, index_t bytes)
{
    global const uchar *first = (global const uchar *)start;
    ROLLED for (index_t byte = 0; byte < bytes; byte += CACHE_LINE) prefetch_line(first + byte);
    prefetch_line(first + bytes - 1);
}
