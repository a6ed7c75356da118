"""Contract: a loop nest in which a reduced axis is an output stride of 0."""

from collections.abc import Sequence

from syclprims._core import dtypes, loops, reducers
from syclprims._core.loops import Axis
from syclprims._core.problems import Job, Operand, ReduceProblem, Role
from syclprims._core.reducers import Reduction
from syclprims._core.specs import ArraySpec, DeviceCaps, DType, Shape, c_strides
from syclprims._problems.arguments import checked_axes, operand, result_spec


class ReducedShape:
    """The bookkeeping of reducing `shape` over `axis`: None for all, or a tuple."""

    def __init__(self, shape: Shape, axis: Shape | None, keepdims: bool) -> None:
        self.shape = shape
        self.keepdims = keepdims
        ndim = len(shape)
        self.reduced = sorted(range(ndim) if axis is None else checked_axes(axis, ndim, "axis"))
        self.kept = [k for k in range(ndim) if k not in self.reduced]
        self.steps = loops.count(Axis(shape[k], ()) for k in self.reduced)
        ones = tuple(1 if k in self.reduced else n for k, n in enumerate(shape))
        self.result = ones if keepdims else tuple(shape[k] for k in self.kept)

    def _placed(self, axes: Sequence[int], strides: Sequence[int]) -> Shape:
        by_axis = dict(zip(axes, strides, strict=True))
        return tuple(by_axis.get(k, 0) for k in range(len(self.shape)))

    def held_still(self, strides: Shape) -> Shape:
        """`strides`, of an array with all axes, with 0 on the reduced ones."""
        return self._placed(self.kept, [strides[k] for k in self.kept])

    def output_strides(self, output: ArraySpec) -> Shape:
        if self.keepdims:
            return self.held_still(output.strides)
        return self._placed(self.kept, output.strides)

    def ordinal_strides(self) -> Shape:
        """Of a counter that numbers each output's elements in C order."""
        return self._placed(self.reduced, c_strides([self.shape[k] for k in self.reduced]))

    def split(self, *strides: Shape) -> tuple[list[Axis], list[Axis]]:
        """The kept and the reduced loops for operands with these strides."""
        axes = loops.axes_of(self.shape, *strides)[::-1]
        return [axes[k] for k in self.kept[::-1]], [axes[k] for k in self.reduced[::-1]]

    def require_elements(self, mode: str) -> None:
        if mode in reducers.ORDERED_MODES and not self.steps:
            raise ValueError(
                f"the {mode} of nothing is undefined: shape {self.shape} has no element "
                f"along axes {tuple(self.reduced)}"
            )


def count_constant(reduction: Reduction, count: float) -> bytes:
    """The scalar slot that `read_count` reads."""
    return dtypes.scalar_slot(count, reduction.count_dtype)


def read_count(reduction: Reduction) -> str:
    """C that declares `count`, for `reduction.finish()`, from the last scalar slot."""
    ctype = dtypes.value_ctype(reduction.count_dtype)
    return f"const {ctype} count = SCALAR({ctype}, c.bindings.scalar[SCALARS - 1]);"


def contract_job(
    caps: DeviceCaps,
    x: ArraySpec,
    out: ArraySpec | None,
    mode: str,
    axis: Shape | None = None,
    keepdims: bool = False,
    ddof: float = 0,
    dtype: DType | None = None,
) -> Job:
    if not x.ndim and axis in ((0,), (-1,)):  # as NumPy allows
        axis = None
    shapes = ReducedShape(x.shape, axis, keepdims)
    reduction = reducers.reduction_for(mode, x.dtype, dtype, shapes.steps, caps)
    shapes.require_elements(mode)
    target = result_spec(reduction.result, shapes.result, out)

    def value_of(name: str) -> str:
        return reduction.cast(dtypes.decode(f"in.{name}", x.dtype), x.dtype)

    operands, strides = [operand("source", Role.INPUT, 0, x)], [x.strides]
    value, ordinal = value_of("source"), "0"
    if mode in reducers.SPREAD_MODES:
        # Measuring from the first element keeps the digits that a large mean would take.
        operands.append(operand("pivot", Role.INPUT, 0, x))
        strides.append(shapes.held_still(x.strides))
        value += f" - {value_of('pivot')}"
    if mode in reducers.POSITION_MODES:
        operands.append(Operand("ordinal", Role.COUNTER))
        strides.append(shapes.ordinal_strides())
        ordinal = "at.of[AT_ordinal]"

    problem = ReduceProblem.over(
        *shapes.split(*strides, shapes.output_strides(target)),
        [*operands, operand("target", Role.OUTPUT, 1, target)],
        family="reduce",
        dtype=x.dtype,
        settings=reduction.bytewise(x.dtype),
        reducer=reduction.reducer,
        hooks=f"""
INLINE acc_t map(context_t c, inputs_t in, position_t at)
{{
    return lift({value}, {ordinal});
}}""",
        finish=f"""
INLINE outputs_t finish(context_t c, acc_t acc)
{{
    {read_count(reduction)}
    return (outputs_t){{{dtypes.encode(reduction.finish(), reduction.result)}}};
}}""",
        constants=count_constant(reduction, max(shapes.steps - ddof, 0)),
    )
    return Job(problem, 1, (target,))
