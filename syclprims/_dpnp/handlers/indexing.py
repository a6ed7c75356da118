"""Records slices, gathers and assignments."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import dpnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from syclprims._dpnp.handlers import assigned, maps, masks, operands, shapes
from syclprims._dpnp.handlers.operands import Operand, records, records_method
from syclprims._dpnp.handlers.sorting import Unsorted
from syclprims._dpnp.pure_handlers import PureHandler
from syclprims._ir.dtypes import BOOL, UINT64
from syclprims._ir.specs import Shape
from syclprims._ir.statements import COPY, Kind, Op, table_over
from syclprims._ir.views import View
from syclprims._runtime.sycl.places import array_holding
from syclprims._tracing.layouts import overflows
from syclprims._tracing.memos import Resize, learned
from syclprims._tracing.placeholders import Pending, current_data
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.steps import Step
from syclprims._tracing.tape import Tape

_MODES = {"wrap": "clamp", "clip": "clip"}
"""Our name for each of dpnp's."""
_PACKED_EXACTLY: dict[Any, str] = {float: "fd", np.float64: "fd", int: "bhilqBHILQfd"}


class _Indexed(NamedTuple):
    """A view with the slices of a key applied. `arrays` index its axes from `axis` on."""

    view: View
    arrays: list[Any]
    axis: int


def _is_index_array(item: object) -> bool:
    return isinstance(item, dpnp.ndarray | np.ndarray) and (item.ndim > 0 or item.dtype == BOOL)


def _plain_key(key: Any) -> list[Any]:
    """Reads any index that is a 0-d array."""
    items = []
    for item in key if isinstance(key, tuple) else [key]:
        if isinstance(item, slice):
            item = slice(*_ends(item))
        elif isinstance(item, bool | np.bool_):
            raise Unfusable("it has a bool for an index")
        elif not (item is None or item is ... or _is_index_array(item)):
            item = operator.index(item)
        items.append(item)
    return items


def _indexed(view: View, key: Sequence[Any]) -> _Indexed:
    def axes_taken(item: Any) -> int:
        if _is_index_array(item) and item.dtype == BOOL:
            return int(item.ndim)
        return item is not None and item is not ...

    spare = view.ndim - sum(map(axes_taken, key))
    ellipses = sum([item is ... for item in key])
    if spare < 0 or ellipses > 1:
        raise IndexError("there are too many indices")
    axes = iter(zip(view.shape, view.strides, strict=True))
    kept: list[tuple[int, int]] = []
    arrays: list[Any] = []
    first = shift = 0
    is_interrupted = False
    for item in key if ellipses else [*key, ...]:
        is_interrupted |= bool(arrays) and (item is None or item is ... or isinstance(item, slice))
        if item is None:
            kept.append((1, 0))
        elif item is ...:
            kept += [next(axes) for _ in range(spare)]
        elif isinstance(item, slice):
            extent, stride = next(axes)
            span = range(extent)[item]
            if overflows(span.step * stride * view.dtype.itemsize):
                raise OverflowError("a step is too long")
            kept.append((len(span), stride * span.step if span else stride))
            shift += span.start * stride * bool(span)
        elif isinstance(item, int):
            extent, stride = next(axes)
            shift += range(extent)[item] * stride
        else:
            if is_interrupted:
                raise IndexError("a slice stands between two arrays")
            first = first if arrays else len(kept)
            kept += [next(axes) for _ in range(axes_taken(item))]
            arrays.append(item)
    shape, strides = zip(*kept, strict=True) if kept else ((), ())
    return _Indexed(view.laid_out(shape, strides, shift), arrays, first)


def _ends(span: slice) -> tuple[int | None, ...]:
    ends = span.start, span.stop, span.step
    return tuple([None if end is None else operator.index(end) for end in ends])


def gathered(
    tape: Tape, table: View, indices: Sequence[View], shape: Shape, mode: str, first: int
) -> View:
    """Looks up the axes of `table` from `first` on, one for each of `indices`.

    `shape` is that of the result. Its other axes are the table's, and `indices` have been aligned
    with it.
    """
    indexed = range(first, first + len(indices))
    if any(index.dtype.kind not in "iu" for index in indices):
        raise Unfusable("its indices are not integers")
    if not all(table.shape[axis] for axis in indexed):
        raise IndexError("it selects from an axis with no elements")
    moving = table_over(shape, table, indexed)
    target = operands.new_result(tape, table.dtype, shape, [table, *indices])
    tape.record(Op(Kind.GATHER, mode), target, moving, *[x.broadcast_to(shape) for x in indices])
    return target


def taken(tape: Tape, table: View, indices: Sequence[View], mode: str, first: int) -> View:
    """As `table[:, indices]` with `first` slices."""
    after = table.shape[first + len(indices) :]
    shape = (*table.shape[:first], *operands.shape_of(indices), *after)
    aligned = [x.with_axes([*range(x.ndim), *[None] * len(after)]) for x in indices]
    return gathered(tape, table, aligned, shape, mode, first)


def _on_device(tape: Tape, values: Any, beside: Any, dtype: Any = None) -> Any:
    if isinstance(values, dpnp.ndarray):
        return values
    return tape.owner.uploaded(tape.place_of(tape.view(beside)).upload(np.asarray(values), dtype))


def _is_whole_mask(key: Any, array: Any) -> bool:
    return isinstance(key, dpnp.ndarray) and key.dtype == BOOL and key.shape == array.shape != ()


def _sliced(tape: Tape, array: Any, key: Any) -> Pending | None:
    """None if the key has arrays or is wrong, or if the tape can't take the array."""
    try:
        return tape.pending_of(array).sliced(key)
    except Unfusable:
        return None


@records_method("__getitem__")
def getitem(tape: Tape, a: Any, key: Any, /) -> Any:
    if _is_whole_mask(key, a):
        return masks.select(tape, a, key)
    if type(data := current_data(a)) is Unsorted:
        ranks, arrays, _ = _indexed(data.ranks, key := tuple(_plain_key(key)))
        if not arrays:
            return tape.owner.postpone(
                Unsorted(data.sorting, getitem(tape, data.array, key), ranks)
            )
    if (found := _sliced(tape, a, key)) is not None:
        return array_holding(found)
    if type(key) is dpnp.ndarray and key.ndim:  # a 0-d index is read
        return _recalled_pick(tape, a, key)
    return _picked(tape, a, key)


def _picked(tape: Tape, a: Any, key: Any) -> Any:
    key = _plain_key(key)
    view, arrays, _ = _indexed(shapes.geometry(tape, a), key)
    if not arrays:
        return shapes.viewed(tape, a, view)
    if any(array.dtype == BOOL for array in arrays):
        raise Unfusable("a mask fuses only as the one array among the indices")
    _require_one_sign(arrays, key)
    indices = [tape.view(_on_device(tape, array, a)) for array in arrays]
    table, _, first = _indexed(tape.view(a), key)
    return tape.array(taken(tape, table, indices, "clamp", first))


_recalled_pick = PureHandler(_picked)


def _require_one_sign(arrays: list[Any], key: list[Any]) -> None:
    is_unsigned = {array.dtype == UINT64 for array in arrays}
    if True in is_unsigned and (False in is_unsigned or int in map(type, key)):
        raise Unfusable("it mixes uint64 indices with others")


def split_key(tape: Tape, a: Any, key: Any) -> tuple[Any, list[Any], int]:
    """`a` with a key's slices applied; its arrays, on the device; and the first of their axes."""
    view, arrays, first = _indexed(shapes.geometry(tape, a), key := _plain_key(key))
    _require_one_sign(arrays, key)
    return shapes.viewed(tape, a, view), [_on_device(tape, array, a) for array in arrays], first


@records(dpnp.take, is_pure=True)
def _take(
    tape: Tape,
    a: Any,
    indices: Any,
    /,
    *,
    axis: int | None = None,
    out: Any = None,
    mode: str = "wrap",
) -> Any:
    index, table = tape.view(_on_device(tape, indices, a)), tape.view(a)
    if not table.ndim or mode not in _MODES:
        raise Unfusable("it fuses only for an array with an axis")
    table, axis = shapes.flattened_if_none(tape, table, axis)
    first = normalize_axis_index(axis, table.ndim)
    return operands.delivered(tape, taken(tape, table, [index], _MODES[mode], first), out)


@records(dpnp.take_along_axis, is_pure=True)
def _take_along_axis(tape: Tape, a: Any, indices: Any, axis: int = -1, mode: str = "wrap") -> Any:
    table, index = tape.view(a), tape.view(indices)
    axis = normalize_axis_index(axis, table.ndim)
    if index.ndim != table.ndim or mode not in _MODES:
        raise ValueError("the ranks differ")
    shape = operands.broadcast_shape(index.shape, table.along(axis, 0, 1).shape)
    return tape.array(gathered(tape, table, [index], shape, _MODES[mode], axis))


def _without_spare_axes(value: View, rank: int) -> View:
    spare = max(value.ndim - rank, 0)
    is_spare = value.shape[:spare] == (1,) * spare
    return value.with_axes(range(spare, value.ndim)) if is_spare else value


def assign(tape: Tape, target: View, value: Operand) -> None:
    if isinstance(value, View) and (value := _without_spare_axes(value, target.ndim)) == target:
        return
    operands.record_map(tape, COPY, target, [value])


def _assigned(tape: Tape, target: Pending, value: Any) -> Any:
    if operands.is_scalar(value):
        return assigned.number_for(target.dtype, value, tape.queue.caps)
    return tape.pending_of(value)


def _assign_masked(tape: Tape, target: Pending, mask: Pending, value: Any) -> None:
    """`value` is a scalar, or an array that the program can't reach."""
    values = mask, _assigned(tape, target, value), target
    is_aliased, memo = mask.buffer == target.buffer, maps.memos["where", maps.ASSIGNED]

    def make(resize: Resize) -> Step:
        op = Op(Kind.MAP, "where", (BOOL, target.dtype, target.dtype))
        forms = [x if type(x) is View else target.dtype for x in maps.formal_views(values, resize)]
        return maps.step_for(tape, op, resize(target.layout).view(0), forms, [1] * is_aliased)

    key = *map(maps.kind_of, values), is_aliased
    maps.write(tape, memo.get(key) or learned(memo, key, make), target, values)


def _assign_slice(tape: Tape, target: Pending, value: Any) -> None:
    layout = target.layout
    source = _assigned(tape, target, value)
    if target.is_same(source) and layout.is_writable:
        return
    is_aliased = maps.shares_buffer(source, target)
    # A shortcut takes a scalar only where packing it checks all that `number_for` does.
    kind = source.layout if type(source) is Pending else type(value)
    is_checked = type(source) is Pending or layout.dtype.char in _PACKED_EXACTLY.get(kind, "")
    memo = maps.memos["copy", maps.ASSIGNED if is_checked else None]

    def make(resize: Resize) -> Step:
        (form,) = maps.formal_views([source], resize)
        form = _without_spare_axes(form, target.ndim) if type(form) is View else layout.dtype
        return maps.step_for(tape, COPY, resize(layout).view(0), [form], [1] * is_aliased)

    key = layout, kind, is_aliased
    maps.write(tape, memo.get(key) or learned(memo, key, make), target, [source])


def _assign_any(tape: Tape, array: Any, target: View, value: Any) -> None:
    """`target` is a part of `array`, and `value` may be on the host."""
    if isinstance(value, np.ndarray | list | tuple):
        value = _on_device(tape, value, array, target.dtype)
        if value.ndim > target.ndim:
            raise ValueError("the value has too many axes")
    assign(tape, target, assigned.stored(tape, value, target))


def _assign_where(tape: Tape, target: View, mask: View, value: Operand) -> None:
    op = Op(Kind.MAP, "where", (BOOL, target.dtype, target.dtype))
    operands.record_map(tape, op, target, [mask, value, target])


@records_method("__setitem__")
def _setitem(tape: Tape, a: Any, key: Any, value: Any, /) -> None:
    is_scalar = operands.is_scalar(value)
    if _is_whole_mask(key, a):
        source = value if is_scalar else masks.values_under(tape, value, key)
        if source is not None and (is_scalar or source.shape == a.shape):
            return _assign_masked(tape, tape.pending_of(a), tape.pending_of(key), source)
    elif (is_scalar or type(value) is dpnp.ndarray) and (part := _sliced(tape, a, key)):
        return _assign_slice(tape, part, value)
    key = _plain_key(key)
    target, arrays, first = _indexed(tape.target(a), key)
    if not arrays:
        return _assign_any(tape, a, target, value)
    if len(arrays) > 1 or arrays[0].dtype != BOOL:
        raise Unfusable("a scatter fuses only with a number or a dpnp array for its values")
    source = assigned.stored(tape, value, target)
    if isinstance(source, View) and source.ndim:
        raise Unfusable("its values don't fit its mask")
    mask = tape.view(arrays[0])
    if not mask.ndim or mask.shape != target.shape[first : first + mask.ndim]:
        raise IndexError("the mask has the wrong shape")
    after = [None] * (target.ndim - first - mask.ndim)
    return _assign_where(tape, target, mask.with_axes([*range(mask.ndim), *after]), source)


@records_method("fill")
def _fill(tape: Tape, a: Any, /, value: Any) -> None:
    target = tape.target(a)
    source = assigned.filling(tape, value, target)
    if isinstance(source, View) and source.ndim:
        raise ValueError("the value has an axis")
    assign(tape, target, source)


@records(dpnp.copyto)
def _copyto(tape: Tape, dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    target = tape.target(dst)
    source = assigned.stored(tape, src, target)
    dtype = source.dtype if isinstance(source, View) else np.result_type(src)
    if not np.can_cast(dtype, target.dtype, casting):
        raise TypeError(f"casting is {casting!r}")
    if where is True:
        return assign(tape, target, source)
    mask = tape.view(where)
    if mask.dtype != BOOL:
        raise TypeError("where is no mask")
    return _assign_where(tape, target, mask, source)


@records(dpnp.fill_diagonal)
def _fill_diagonal(tape: Tape, a: Any, val: Any, wrap: bool = False) -> None:
    matrix = tape.target(a)
    if matrix.ndim != 2 or wrap or not operands.is_scalar(val):
        raise Unfusable("it fuses only for a matrix and a scalar")
    assign(
        tape,
        matrix.laid_out([min(matrix.shape)], [sum(matrix.strides)]),
        assigned.stored(tape, val, matrix),
    )
