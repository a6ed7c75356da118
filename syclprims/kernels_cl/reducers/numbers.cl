// Arithmetic that the reducers share, for real and complex values alike. Each reducer in this
// folder gives what include/totals.cl asks for, and lift(), which makes an accumulator of one
// value.
//
// VALUE_T  what a reducer takes: a scalar, or a vector of two if COMPLEX is defined
// REAL_T   the type of its parts, defined if they are floats

#include "include/base.cl"

typedef VALUE_T value_t;

#ifdef COMPLEX
#define from_real(x) ((value_t)(x, 0))
INLINE value_t times(value_t a, value_t b)
{
    return (value_t)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}
INLINE value_t logarithm(value_t a) { return (value_t)(log(hypot(a.x, a.y)), atan2(a.y, a.x)); }
#else
#define from_real(x) ((value_t)(x))
INLINE value_t times(value_t a, value_t b) { return a * b; }
#ifdef REAL_T
INLINE value_t logarithm(value_t a) { return log(a); }
#endif
#endif

#ifdef REAL_T
typedef REAL_T real_t;
#endif

// The mean of integers, in long or ulong. The mean of none is 0.
#define truncated_mean(sum, count) (count ? sum / count : 0)
