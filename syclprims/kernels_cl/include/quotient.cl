// The division in a mean. This file is included once for each type.
//
// NUMBER, REAL  a float or a complex number, and the type of its parts
// NAMED(name)   `name` with NUMBER as a suffix

#include "include/base.cl"

// OpenCL lets a quotient be 2.5 ulp off. One correction makes the mean of equal values exact.
INLINE NUMBER NAMED(divided)(NUMBER a, REAL b)
{
    const NUMBER rough = a / b, fine = rough + fma(-rough, (NUMBER)b, a) / b;
    return isfinite(fine) ? fine : rough;
}
