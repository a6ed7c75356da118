// Loop nests: from a flat index to the position of every operand. Axis 0 is the innermost.
//
// OPERANDS  how many operands have strides
// ACCESS    for each, what is known at compile time of its stride on the kernel's inner axis

#include "include/base.cl"

enum access {
    STRIDED,   // nothing is known
    BROADCAST, // the stride is 0
    UNIT,      // the stride is 1
    WORDS,     // the stride is 1, the elements are narrow, and each vector lies within one run
    VECTOR,    // the stride is 1, and every vector of VECTOR_WIDTH elements is aligned to its size
};

// An offset in elements for each operand: `at.of[AT_source]` is that of the operand `source`. The
// compiler drops the arithmetic for those that go unused.
typedef struct {
    index_t of[OPERANDS];
} position_t;

// A divisor, with the multiplier and shift that replace division by it.
typedef struct {
    index_t value;
    uindex_t magic;
    index_t shift;
} divisor_t;

typedef struct {
    divisor_t extent;
    position_t stride;
} axis_t;

// The number of axes in an array of axis_t. It is a constant, so loops over axes unroll.
#define RANK(axes) ((int)(sizeof(axes) / sizeof(axis_t)))

INLINE index_t quotient(index_t dividend, divisor_t divisor)
{
    return (mul_hi((uindex_t)dividend, divisor.magic) + dividend) >> divisor.shift;
}

INLINE enum access access_of(int operand)
{
    const enum access access[OPERANDS] = {ACCESS};
    return access[operand];
}

INLINE position_t origin(void)
{
    position_t at;
    UNROLLED for (int k = 0; k < OPERANDS; k++) at.of[k] = 0;
    return at;
}

INLINE position_t advance(position_t at, position_t stride, index_t steps)
{
    UNROLLED for (int k = 0; k < OPERANDS; k++) at.of[k] += stride.of[k] * steps;
    return at;
}

// The strides of the kernel's inner axis. Those that ACCESS gives become constants.
INLINE position_t inner_stride(axis_t axis)
{
    UNROLLED for (int k = 0; k < OPERANDS; k++)
        if (access_of(k) != STRIDED) axis.stride.of[k] = access_of(k) != BROADCAST;
    return axis.stride;
}

// The position `flat` steps through the nest from `at`. `rank` must be a constant.
INLINE position_t locate(position_t at, const axis_t *axes, int rank, index_t flat)
{
    UNROLLED for (int axis = 0; axis < rank; axis++) {
        const index_t outer = axis == rank - 1 ? 0 : quotient(flat, axes[axis].extent);
        at = advance(at, axes[axis].stride, flat - outer * axes[axis].extent.value);
        flat = outer;
    }
    return at;
}

// As `locate`, for a nest whose axis 0 is the kernel's inner axis.
INLINE position_t locate_inner(position_t at, const axis_t *axes, int rank, index_t flat)
{
    const index_t run = rank == 1 ? 0 : quotient(flat, axes[0].extent);
    at = locate(at, axes + 1, rank - 1, run);
    return advance(at, inner_stride(axes[0]), flat - run * axes[0].extent.value);
}
