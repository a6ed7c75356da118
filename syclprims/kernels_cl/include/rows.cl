// The row of a scatter's target that an entry's indices select.
//
// generated.cl has the functors `plain_row` and `look_up`. The offset of each is the row's number.

#include "generated.cl"

INLINE entry_t find_row(context_t c, inputs_t in)
{
    const entry_t row = plain_row(c, in);
    return __builtin_expect(row.found, 1) ? row : look_up(c, in);
}
