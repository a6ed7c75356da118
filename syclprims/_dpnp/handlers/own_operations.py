"""Records our own operations. Each one's job checks the arguments, and gives the result's dtype."""

import functools
from collections.abc import Callable
from typing import Any

import dpnp

from syclprims._compiler.views import View
from syclprims._dispatch.call import run
from syclprims._dpnp.handlers import indexing, joining, operands, reductions
from syclprims._dpnp.handlers.operands import Handler, compute, converted
from syclprims._ir.dtypes import FLOAT16, FLOAT32
from syclprims._ir.problems import Job
from syclprims._ir.reducers import ORDERED_MODES, SPREAD_MODES
from syclprims._ir.specs import ArraySpec, DeviceCaps, Shape
from syclprims._ops import contract, copies, gathers, normalizations, numpy_names
from syclprims._ops.options import as_ints, optional_ints
from syclprims._tracing.hazards import unrecorded
from syclprims._tracing.refusals import Declined, Unfusable
from syclprims._tracing.state import thread
from syclprims._tracing.tape import Tape

_handlers: dict[Callable[..., Any], Callable[..., Any]] = {}
"""By each operation's `describe`."""


def run_operation(describe: Callable[..., Any], args: Any, kwargs: Any) -> list[Any]:
    """One of our operations, in a fused call. If it doesn't fuse, it runs its own kernels."""
    recorder, handler = thread.recorder, _handlers.get(describe)
    if (
        recorder
        and handler
        and thread.in_call is None
        and (describe not in _GATHERS or _has_no_bad_index(*args, **kwargs))
    ):
        result = recorder.record(handler, args, kwargs)
        if type(result) is not Declined:
            return [result]
    return unrecorded(lambda *args, **kwargs: run(describe(*args, **kwargs)), args, kwargs, _out)


def _out(args: Any, kwargs: Any) -> list[Any]:
    return [kwargs.get("out")]


def _records(operation: Any, **fixed: Any) -> Callable[[Handler], Handler]:
    """The handler returns a view, and need not know of `out` or `kernel`."""

    def register(handler: Handler) -> Handler:
        def record(tape: Tape, *args: Any, out: Any = None, **kwargs: Any) -> Any:
            if kwargs.pop("kernel", None) is not None:
                raise Unfusable("it names a kernel")
            result = handler(tape, *args, **fixed, **kwargs)
            return operands.delivered(tape, result, out)

        _handlers[operation._describe] = record
        return handler

    return register


@functools.lru_cache(maxsize=256, typed=True)
def _checked(job_of: Callable[..., Job], caps: DeviceCaps, *arguments: Any) -> ArraySpec:
    return job_of(caps, *arguments).outputs[0]


def _result(tape: Tape, job_of: Callable[..., Job], *arguments: Any) -> ArraySpec:
    specs = [
        ArraySpec.contiguous(x.dtype, x.shape) if isinstance(x, View) else x for x in arguments
    ]
    return _checked(job_of, tape.queue.caps, *specs)


@_records(copies.tile)
def _tile(tape: Tape, x: Any, reps: Any, axis: Any = None) -> View:
    view = tape.view(x)
    shape = _result(tape, copies.tile_job, view, None, as_ints(reps, "reps"), axis).shape
    padded = view.with_axes([*[None] * (len(shape) - view.ndim), *range(view.ndim)])
    return joining.tiled(tape, padded, shape)


@_records(copies.broadcast)
def _broadcast(tape: Tape, x: Any, shape: Any, axes: Any = None) -> View:
    view, extents, new = tape.view(x), as_ints(shape, "shape"), optional_ints(axes, "axes")
    _result(tape, copies.broadcast_job, view, None, extents, new)
    order: list[int | None] = list(range(view.ndim))
    for axis in sorted(k % len(extents) for k in new or range(len(extents) - view.ndim)):
        order.insert(axis, None)
    return joining.tiled(tape, view.with_axes(order), extents)


@_records(copies.permute)
def _permute(tape: Tape, x: Any, axes: Any = None) -> View:
    view, order = tape.view(x), optional_ints(axes, "axes")
    _result(tape, copies.permute_job, view, None, order)
    return operands.copied(tape, view.with_axes(order or range(view.ndim)[::-1]), view.dtype, "C")


_GATHERS = [vars(each)["_describe"] for each in (gathers.gather, gathers.gather_elements)]


def _has_no_bad_index(
    x: Any = None, indices: Any = None, axis: Any = 0, *_: Any, mode: Any = "raise", **rest: Any
) -> bool:
    """The mode "raise" waits to see the indices, as it does unfused. That launches the tape."""

    def is_outside(wide: Any, extent: int) -> Any:
        """It drops its arrays before the wait, as any that were still held would be stored."""
        return wide >= extent if wide.dtype.kind == "u" else (wide >= extent) | (wide < -extent)

    if mode != "raise":
        return True
    if not (isinstance(x, dpnp.ndarray) and isinstance(indices, dpnp.ndarray)):
        return False
    if indices.dtype.kind not in "iu" or type(axis) is not int or not -x.ndim <= axis < x.ndim:
        return False
    wide = f"{indices.dtype.kind}8"
    return not dpnp.any(is_outside(indices.astype(wide, copy=False), x.shape[axis]))


def _checked_mode(x: Any, indices: Any, axis: int, mode: str) -> str:
    if mode == "fill" or indices.dtype.kind not in "iu" or type(axis) is not int or not x.ndim:
        raise Unfusable("only its own kernels can")
    return "clamp" if mode == "raise" else mode


@_records(gathers.gather)
def _gather(tape: Tape, x: Any, indices: Any, axis: int = 0, *, mode: str = "raise") -> View:
    _result(tape, gathers.gather_job, tape.view(x), tape.view(indices), None, axis, 0, mode)
    mode = _checked_mode(x, indices, axis, mode)
    return indexing.taken(tape, tape.view(x), [tape.view(indices)], mode, axis % x.ndim)


@_records(gathers.gather_elements)
def _gather_elements(
    tape: Tape, x: Any, indices: Any, axis: int = 0, *, mode: str = "raise"
) -> View:
    _result(tape, gathers.gather_elements_job, tape.view(x), tape.view(indices), None, axis, mode)
    mode = _checked_mode(x, indices, axis, mode)
    table, index, axis = tape.view(x), tape.view(indices), axis % x.ndim
    used = (*index.shape[:axis], table.shape[axis], *index.shape[axis + 1 :])
    table = table.laid_out(used, table.strides)
    return indexing.gathered(tape, table, [index], index.shape, mode, axis)


@_records(contract.contract)
def _contract(
    tape: Tape,
    x: Any,
    mode: str,
    axis: Any = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    ddof: float = 0,
) -> View:
    view, wanted = tape.view(x), optional_ints(axis, "axis")
    if dtype is not None or view.dtype.kind == "c" or mode == "log_sum_exp":
        raise Unfusable("only its own kernels can")
    result = _result(tape, contract.contract_job, view, None, mode, wanted, False, ddof).dtype
    axes = reductions.axes_of(view, wanted)
    if mode in ORDERED_MODES or mode in ("any", "all"):
        value = reductions.choice(tape, mode, view, axes)
    elif mode in SPREAD_MODES:
        value = reductions.variance(tape, view, axes, ddof)
    elif mode == "mean":
        value = reductions.mean(tape, view, axes)
    else:
        working = FLOAT32 if result == FLOAT16 else result
        first = {"l1": "absolute", "l2": "square", "sum_square": "square"}.get(mode)
        terms = compute(tape, first, working, view) if first else converted(tape, view, working)
        value = reductions.total(tape, "prod" if mode == "prod" else "sum", terms, axes)
    if last := {"l2": "sqrt", "std": "sqrt", "log_sum": "log"}.get(mode):
        value = compute(tape, last, value.dtype, value)
    kept = [k for k in range(view.ndim) if keepdims or k not in axes]
    return converted(tape, value, result).with_axes(kept)


def _by_numpy_name(tape: Tape, x: Any, axis: Any = None, *, mode: str, **options: Any) -> View:
    if "ddof" in options and mode not in SPREAD_MODES:
        raise TypeError("it takes no ddof")
    return _contract(tape, x, mode, axis, **options)


for _mode in ("sum", "prod", "all", "any", "mean", *ORDERED_MODES, *SPREAD_MODES):
    _records(getattr(numpy_names, _mode), mode=_mode)(_by_numpy_name)


def _rows(tape: Tape, name: str, arrays: list[Any], axes: Shape, eps: float) -> tuple[Any, ...]:
    """The dtype of the result, and then the arrays in the dtype that it is computed in."""
    views = [None if array is None else tape.view(array) for array in arrays]
    result = _result(tape, normalizations.normalization_job, *views, None, name, axes, eps).dtype
    working = FLOAT32 if result == FLOAT16 else result
    return result, *[view and converted(tape, view, working) for view in views]


@_records(normalizations.softmax, name="softmax")
@_records(normalizations.log_softmax, name="log_softmax")
def _softmax(tape: Tape, x: Any, axis: int = -1, *, name: str) -> View:
    result, view, *_ = _rows(tape, name, [x, None, None], (axis,), 0.0)
    axes, real = reductions.axes_of(view, axis), view.dtype
    shifted = compute(tape, "subtract", real, view, reductions.choice(tape, "max", view, axes))
    powers = compute(tape, "exp", real, shifted)
    total = reductions.total(tape, "sum", powers, axes)
    if name == "softmax":
        return compute(tape, "divide", real, powers, total, result=result)
    return compute(
        tape, "subtract", real, shifted, compute(tape, "log", real, total), result=result
    )


@_records(normalizations.layer_norm, name="layer_norm")
def _norm(
    tape: Tape,
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    axis: Any = -1,
    eps: float = 1e-5,
    name: str,
) -> View:
    along = as_ints(axis, "axis")
    result, view, scale, shift = _rows(tape, name, [x, weight, bias], along, eps)
    axes, real = reductions.axes_of(view, along), view.dtype
    if name == "layer_norm":
        view = compute(tape, "subtract", real, view, reductions.mean(tape, view, axes))
    spread = reductions.mean(tape, compute(tape, "square", real, view), axes)
    factor = compute(tape, "rsqrt", real, compute(tape, "add", real, spread, eps))
    for function, other in (("multiply", factor), ("multiply", scale), ("add", shift)):
        view = compute(tape, function, real, view, other) if other else view
    return operands.copied(tape, view, result, "C")


@_records(normalizations.rms_norm)
def _rms_norm(tape: Tape, x: Any, weight: Any = None, *, axis: Any = -1, eps: float = 1e-5) -> View:
    return _norm(tape, x, weight, axis=axis, eps=eps, name="rms_norm")
