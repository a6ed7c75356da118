"""Runs a `CustomPrimitive`'s plan on arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from syclprims._core.cache import BoundedCache
from syclprims._core.plan import Program
from syclprims._core.specs import DType, Shape
from syclprims._custom.arguments import Input, InternalTensor, Layout, Output, Scratch
from syclprims._custom.launcher import Launcher
from syclprims._custom.packing import describe
from syclprims._custom.planning import CustomPlan, Declaration
from syclprims._custom.signature import Parameter
from syclprims._errors import DeviceError
from syclprims._ops.call import copy_into
from syclprims._runtime import memory
from syclprims._runtime.arrays import (
    ARRAY_TYPES,
    UsmArray,
    common_queue,
    common_usm_type,
    may_overlap,
    require_writable,
    usm_array,
)
from syclprims._runtime.devices import Target, find_queue
from syclprims._runtime.kernel_arguments import permuted, repeated
from syclprims._runtime.private import as_dpnp
from syclprims._runtime.stream import Stream, stream_of
from syclprims.selector import Explanation


class Executor:
    """Keeps what one primitive has planned and built."""

    def __init__(self, declaration: Declaration) -> None:
        self._declaration = declaration
        self._launchers: BoundedCache[tuple[Target, Program], Launcher] = BoundedCache(256)
        self._constants: BoundedCache[tuple[Target, int, DType], UsmArray] = BoundedCache(256)
        self._prepared: BoundedCache[object, _Prepared] = BoundedCache(256)

    def run(self, given: Sequence[object], out: object, scalars: Mapping[str, object]) -> Any:
        stream, inputs, outs, prepared = self._prepare(given, out)
        results = prepared.run(stream, inputs, outs, scalars)
        if out is not None:
            return tuple(out) if isinstance(out, list) else out
        return as_dpnp(results[0]) if len(results) == 1 else tuple(map(as_dpnp, results))

    def explain(
        self, given: Sequence[object], out: object, scalars: Mapping[str, object]
    ) -> Explanation:
        *_, prepared = self._prepare(given, out)
        return prepared.explain(scalars)

    def _prepare(
        self, given: Sequence[object], out: object
    ) -> tuple[Stream, list[UsmArray], list[UsmArray], "_Prepared"]:
        inputs = [usm_array(value, f"inputs[{index}]") for index, value in enumerate(given)]
        targets = [] if out is None else out if isinstance(out, list | tuple) else [out]
        outs = [usm_array(value, "out") for value in targets]
        stream = stream_of(common_queue(inputs + outs) if inputs or outs else find_queue())
        key = (stream.target, *[(array.shape, array.strides, array.dtype) for array in inputs])
        prepared = self._prepared.get(key) or self._prepared.put(key, self._build(stream, inputs))
        if out is not None:
            _check_outs(outs, prepared.plan.outputs)
        if prepared.users_tables:
            common_queue([*inputs, *outs, *prepared.users_tables])
            stream = stream_of(prepared.users_tables[0].sycl_queue)
        return stream, inputs, outs, prepared

    def _build(self, stream: Stream, inputs: Sequence[UsmArray]) -> "_Prepared":
        layout_of = self._declaration.layout_of
        plan = self._declaration.plan(
            [layout_of(index, x.shape, x.strides, x.dtype) for index, x in enumerate(inputs)]
        )
        for index, layout in enumerate(plan.outputs):
            if layout.dtype.char in "dD" and not stream.caps.fp64:
                name = stream.target.device.name
                raise DeviceError(f"output {index} is {layout.dtype}, and {name} has no fp64")
        key = (stream.target, plan.program)
        launcher = self._launchers.get(key) or self._launchers.put(
            key, Launcher(stream, plan.program)
        )
        signature = launcher.signature
        if len(plan.arguments) != len(signature.parameters):
            raise TypeError(
                f"{len(plan.arguments)} arguments are declared, "
                f"and {signature} takes {len(signature.parameters)}"
            )
        values = list(plan.arguments)
        for position, parameter in enumerate(signature.parameters):
            _check_binding(values[position], parameter)
            if parameter.space in ("global", "constant") and isinstance(
                values[position], np.ndarray | list | tuple
            ):
                values[position] = self._upload(stream, values[position], position, parameter)
        return _Prepared(plan, launcher, values)

    def _upload(self, stream: Stream, table: Any, position: int, parameter: Parameter) -> UsmArray:
        """A host array among the arguments goes to each target once, in the pointer's dtype."""
        host = _convert(np.asarray(table), parameter)
        if table is not self._declaration.arguments[position]:  # a function of layouts made it
            return memory.upload(stream, host)
        key = (stream.target, position, host.dtype)
        if key not in self._constants:
            return self._constants.put(key, memory.upload(stream, host))
        return self._constants[key]


class _Prepared:
    """A plan with its kernel, for one target."""

    def __init__(self, plan: CustomPlan, launcher: Launcher, values: list[object]) -> None:
        self.plan = plan
        self.users_tables = [
            usm_array(value, "arguments")
            for value in plan.arguments
            if isinstance(value, ARRAY_TYPES)
        ]
        """The device arrays among the declared arguments. The uploaded ones serve any queue."""
        self._launcher, self._values = launcher, values
        self._parameters = launcher.signature.parameters
        self._ranges = launcher.ranges(plan.gws, plan.lws)
        self._input_orders = [_order(layout) for layout in plan.inputs]
        self._output_orders = [_order(layout) for layout in plan.outputs]

    def run(
        self,
        stream: Stream,
        inputs: list[UsmArray],
        outs: list[UsmArray],
        scalars: Mapping[str, object],
    ) -> list[UsmArray]:
        """The kernel gets each array with its axes in memory order, which makes it C order."""
        values = self._with_scalars(scalars)
        usm_type = common_usm_type(inputs)
        targets = [permuted(*pair) for pair in zip(outs, self._output_orders, strict=False)]
        written = [
            targets[index]
            if outs and not self._is_shared(index, inputs, outs)
            else memory.empty(stream, _in_memory_order(layout), layout.dtype, usm_type)
            for index, layout in enumerate(self.plan.outputs)
        ]
        zeroed, protected = [], []
        for position, value in enumerate(self._values):
            if isinstance(value, Output):
                values[position] = written[value.index]
            elif isinstance(value, Scratch):
                values[position] = self._scratch(stream, value, self._parameters[position])
            elif isinstance(value, Input):
                values[position] = permuted(inputs[value.index], self._input_orders[value.index])
                protected.append(position)
            elif isinstance(value, ARRAY_TYPES):
                protected.append(position)
            if isinstance(value, Output | Scratch) and value.zeroed:
                zeroed.append(values[position])

        checked = self._launcher.check(values, inputs=protected)
        for array in zeroed:
            zero = memory.upload(stream, np.zeros(1, array.dtype))
            copy_into(array, repeated(zero, array.shape))
        self._launcher.submit(stream, checked, self._ranges)
        for target, result in zip(targets, written, strict=False):
            if result is not target:
                copy_into(target, result)
        return [
            permuted(result, order and tuple(np.argsort(order).tolist()))
            for result, order in zip(written, self._output_orders, strict=True)
        ]

    def explain(self, scalars: Mapping[str, object]) -> Explanation:
        self._with_scalars(scalars)
        return self._launcher.explain(self.plan.gws, self.plan.lws)

    def _with_scalars(self, scalars: Mapping[str, object]) -> list[Any]:
        values = self._values.copy()
        if scalars:
            positions = {p.name: at for at, p in enumerate(self._parameters) if p.space == "value"}
            for name, value in scalars.items():
                if name not in positions:
                    raise TypeError(f"{self._launcher.signature} takes no value named {name!r}")
                values[positions[name]] = value
        return values

    def _is_shared(self, index: int, inputs: list[UsmArray], outs: list[UsmArray]) -> bool:
        """Whether writing straight to an `out` could change what the kernel reads or writes."""
        others = [*inputs, *self.users_tables, *outs[:index], *outs[index + 1 :]]
        return any(may_overlap(outs[index], other) for other in others)

    def _scratch(self, stream: Stream, scratch: Any, parameter: Parameter) -> UsmArray:
        item_bytes = parameter.type.nbytes or 1
        count: int = scratch.size
        nbytes = count * item_bytes
        if isinstance(scratch, InternalTensor) and self.plan.inputs:
            as_declared = count * self.plan.inputs[0].dtype.itemsize
            nbytes = max(nbytes, -(-as_declared // item_bytes) * item_bytes)
        dtype = min(parameter.type.dtypes, key=lambda d: d.itemsize, default=np.dtype("u1"))
        return memory.empty(stream, (nbytes // dtype.itemsize,), dtype)


def _order(layout: Layout) -> Shape:
    """The layout's axes in memory order, or nothing if that is their own order."""
    order = layout.axis_order
    return () if list(order) == sorted(order) else order


def _in_memory_order(layout: Layout) -> Shape:
    return tuple([layout.shape[axis] for axis in layout.axis_order])


def _check_binding(argument: object, parameter: Parameter) -> None:
    if not isinstance(argument, Input | Output | Scratch):
        return
    if parameter.space not in ("global", "constant"):
        raise TypeError(f"{argument} is bound to `{parameter}`, which is no global pointer")
    if parameter.const and isinstance(argument, Output):
        raise TypeError(f"{argument} is bound to `{parameter}`, which the kernel can't write")


def _check_outs(outs: Sequence[UsmArray], layouts: Sequence[Layout]) -> None:
    if len(outs) != len(layouts):
        raise ValueError(f"out has {len(outs)} arrays, and there are {len(layouts)} outputs")
    for array, layout in zip(outs, layouts, strict=True):
        if array.shape != layout.shape:
            raise ValueError(f"out has shape {array.shape}, and the output has {layout.shape}")
        if array.dtype != layout.dtype:
            raise TypeError(f"out has dtype {array.dtype}, and the output has {layout.dtype}")
        require_writable(array, "out")


def _convert(table: Any, parameter: Parameter) -> Any:
    """Floats may be rounded, and integers must keep their values."""
    dtypes = parameter.type.dtypes
    if table.dtype.names and table.dtype.itemsize == parameter.type.nbytes:
        return np.ascontiguousarray(table).reshape(-1).view(np.uint8)
    if table.dtype in parameter.type.array_dtypes():
        return table
    if len(dtypes) == 1 and table.dtype.kind in "biuf":
        (dtype,) = dtypes
        with np.errstate(all="ignore"):
            converted = table.astype(dtype)
        if dtype.kind == "f":
            intact = np.array_equal(np.isfinite(converted), np.isfinite(table))
        else:
            intact = np.array_equal(converted, table)
        if intact:
            return converted
    raise TypeError(f"`{parameter}` can't hold the values of {describe(table)}")
