// `exp_of_negative(x)` is exp(x) for x <= 0, -inf or NaN.

#include "include/base.cl"

#define exp_of_negative exp
