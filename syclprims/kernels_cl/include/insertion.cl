// Where a value would go in a sorted table, in which NaN comes last.
//
// NUMBER    the type of both
// IS_RIGHT  whether it goes after its equals

#include "include/lookup.cl"

INLINE bool goes_after(NUMBER value, NUMBER entry)
{
    if (IS_RIGHT) return (entry <= value) | (value != value);
    return (entry < value) | ((value != value) & (entry == entry));
}

// Every value takes as many steps, and none branches, so SIMD lanes stay together.
INLINE long insertion_place(global const NUMBER *table, table_axis_t axis, NUMBER value)
{
    const index_t stride = axis.stride;
    index_t low = 0;
    ROLLED for (index_t left = axis.extent; left > 1; left -= left / 2)
        low += goes_after(value, table[(low + left / 2) * stride]) ? left / 2 : 0;
    return low + goes_after(value, table[low * stride]);
}
