// Loop nests: from a flat count to the position of every operand. Axis 0 is the innermost.
//
// OPERANDS  how many operands have strides
// ACCESS    for each, what is known of its stride on the axis that the kernel runs along

#include "lib/base.cl"

enum access {
    STRIDED, // nothing
    SAME,    // it is 0
    UNIT,    // it is 1
    PACKED,  // it is 1, and every pack of WIDTH elements is aligned to its size
};

// An offset in elements for each operand. The compiler drops those that go unused.
typedef struct {
    index_t of[OPERANDS];
} position_t;

// A divisor with the multiplier and shift that stand in for division by it.
typedef struct {
    index_t value;
    uindex_t magic;
    index_t shift;
} divisor_t;

typedef struct {
    divisor_t extent;
    position_t stride;
} axis_t;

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

INLINE position_t moved(position_t at, position_t stride, index_t steps)
{
    UNROLLED for (int k = 0; k < OPERANDS; k++) at.of[k] += stride.of[k] * steps;
    return at;
}

// The strides of the axis that ACCESS describes, as constants where they are known.
INLINE position_t known_stride(axis_t axis)
{
    UNROLLED for (int k = 0; k < OPERANDS; k++)
        if (access_of(k) != STRIDED) axis.stride.of[k] = access_of(k) != SAME;
    return axis.stride;
}

// The position `flat` steps on from `at`. `rank` must be a constant.
INLINE position_t locate(position_t at, const axis_t *axes, int rank, index_t flat)
{
    UNROLLED for (int axis = 0; axis < rank; axis++) {
        const index_t outer = axis == rank - 1 ? 0 : quotient(flat, axes[axis].extent);
        at = moved(at, axes[axis].stride, flat - outer * axes[axis].extent.value);
        flat = outer;
    }
    return at;
}

// The same, in a nest whose axis 0 is the one that ACCESS describes.
INLINE position_t locate_known(position_t at, const axis_t *axes, int rank, index_t flat)
{
    const index_t run = rank == 1 ? 0 : quotient(flat, axes[0].extent);
    at = locate(at, axes + 1, rank - 1, run);
    return moved(at, known_stride(axes[0]), flat - run * axes[0].extent.value);
}
