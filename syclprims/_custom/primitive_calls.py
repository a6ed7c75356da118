"""Calls of a `CustomPrimitive`: from its inputs' layouts to a plan, which is built and run."""

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from syclprims._cache import BoundedCache
from syclprims._custom.arguments import Input, InternalTensor, Layout, Output, Scratch, ZeroedIfNew
from syclprims._custom.compiled import CompiledKernel
from syclprims._custom.packing import describe
from syclprims._custom.planning import CustomPlan, Declaration
from syclprims._custom.signature import Parameter
from syclprims._custom.staging import PointedMemory, plan_launch
from syclprims._dispatch.executable import Executable, any_is_large, build
from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._dispatch.tracers import execute
from syclprims._errors import DeviceError
from syclprims._explanation import Explanation
from syclprims._ir import dtypes
from syclprims._ir.plan import FIRST_SCRATCH
from syclprims._ir.views import View
from syclprims._runtime.arrays import address_of, as_array, backend_of, is_array, queue_of, view_of
from syclprims._runtime.atomics import require_atomic_memory
from syclprims._runtime.backend import DeviceArray, Queue
from syclprims._runtime.overlap import may_overlap, require_apart, require_writable


class PrimitiveCalls:
    """Runs one primitive, and keeps what it has compiled and uploaded."""

    def __init__(self, declaration: Declaration) -> None:
        self._declaration = declaration
        self._compiled: BoundedCache[Hashable, CompiledKernel] = BoundedCache(256)
        self._uploaded: BoundedCache[Hashable, DeviceArray] = BoundedCache(256)
        self._instances: BoundedCache[Hashable, _Instance] = BoundedCache(256)

    def run(self, given: Sequence[object], out: object, scalars: Mapping[str, object]) -> Any:
        queue, inputs, outs, instance = self._resolve(given, out)
        backend, count = backend_of([*inputs, *outs]), len(instance.plan.outputs)
        arguments = instance.kernel.arguments(queue, instance.values_with(scalars))
        read = [*inputs, *[backend.beside(inputs + outs, x) for x in instance.tables.values()]]
        arrays: list[Any] = [*read, *outs]
        arrays += [None] * (count - len(outs))
        # Writing straight to one of these could change what the kernel reads.
        shared = tuple([any(may_overlap(target, other) for other in read) for target in outs])
        placement = [
            (a.flags.writable, backend.address(a) % instance.alignment) for a in read + outs
        ]
        key = (instance.identity, backend.describe(arrays), shared, *placement)
        executable = plans.get(key) or remembered(key, instance.build(queue, arrays, shared))
        launch = [(arguments, *instance.ranges)]
        execute(queue, executable, arrays, launch, instance.written)
        if out is not None:
            return tuple(out) if isinstance(out, list) else out
        return backend.wrap(arrays[-1]) if count == 1 else tuple(map(backend.wrap, arrays[-count:]))

    def explain(
        self, given: Sequence[object], out: object, scalars: Mapping[str, object]
    ) -> Explanation:
        *_, instance = self._resolve(given, out)
        instance.values_with(scalars)
        return instance.kernel.explain(instance.plan.gws, instance.plan.lws)

    def _resolve(
        self, given: Sequence[object], out: object
    ) -> tuple[Queue, list[DeviceArray], list[DeviceArray], "_Instance"]:
        inputs = [as_array(value, f"inputs[{index}]") for index, value in enumerate(given)]
        targets = [] if out is None else out if isinstance(out, list | tuple) else [out]
        outs = [as_array(value, "out") for value in targets]
        queue = queue_of(inputs + outs)
        key = (queue.target, *[(array.shape, array.strides, array.dtype) for array in inputs])
        instance = self._instances.get(key) or self._instances.put(
            key, self._instance(queue, inputs)
        )
        if out is not None:
            _check_outs(outs, instance.plan.outputs)
        if instance.users_tables:
            passed = inputs + outs
            beside = functools.partial(backend_of(passed).beside, passed)
            queue = queue_of([*passed, *map(beside, instance.users_tables)])
        if instance.kernel.has_atomics:
            for arrays in [[array] for array in outs] or [inputs]:
                require_atomic_memory(queue, arrays, "out")
        return queue, inputs, outs, instance

    def _instance(self, queue: Queue, inputs: Sequence[DeviceArray]) -> "_Instance":
        layout_of = self._declaration.layout_of
        plan = self._declaration.plan(
            [layout_of(index, x.shape, x.strides, x.dtype) for index, x in enumerate(inputs)]
        )
        for index, layout in enumerate(plan.outputs):
            if dtypes.needs_fp64(layout.dtype) and not queue.caps.fp64:
                name = queue.facts.name
                raise DeviceError(f"output {index} is {layout.dtype}, and {name} has no fp64")
        key = (queue.target, plan.program)
        kernel = self._compiled.get(key) or self._compiled.put(
            key, CompiledKernel(queue, plan.program)
        )
        parameters = kernel.signature.parameters
        if len(plan.arguments) != len(parameters):
            raise TypeError(
                f"{len(plan.arguments)} arguments are declared, "
                f"and {kernel.signature} takes {len(parameters)}"
            )
        for argument, parameter in zip(plan.arguments, parameters, strict=True):
            _check_binding(argument, parameter)
        tables: dict[int, Any] = {}
        for position, parameter in ((p.position, p.parameter) for p in kernel.pointers):
            argument = plan.arguments[position]
            if isinstance(argument, np.ndarray | list | tuple):
                tables[position] = self._upload(queue, argument, position, parameter)
            elif not isinstance(argument, Input | Output | Scratch):
                as_array(argument, parameter.name)
                tables[position] = argument
        return _Instance(plan, kernel, tables)

    def _upload(self, queue: Queue, table: Any, position: int, parameter: Parameter) -> DeviceArray:
        """A host array among the arguments goes to each target once, in the pointer's dtype."""
        host = _convert(np.asarray(table), parameter)
        if table is not self._declaration.arguments[position]:  # a function of layouts made it
            return queue.upload(host)
        key = (queue.target, position, host.dtype)
        uploaded = self._uploaded.get(key)
        return self._uploaded.put(key, queue.upload(host)) if uploaded is None else uploaded


class _Instance:
    """A primitive for inputs of certain layouts, on one target.

    Its slots are the inputs, then `tables`, which are the constant arrays by their position among
    the arguments, and then the outputs.
    """

    def __init__(self, plan: CustomPlan, kernel: CompiledKernel, tables: dict[int, Any]) -> None:
        self.plan, self.kernel, self.tables = plan, kernel, tables
        self.users_tables = [tables[at] for at in tables if is_array(plan.arguments[at])]
        """Those that the user put on a queue. The ones that we upload serve any queue."""
        self.identity = object()
        """For the keys of its plans, which must not keep the tables alive."""
        self.written = [self._slot_of(kernel.pointers[k].position) for k in kernel.written]
        self.written = [slot for slot in self.written if slot != FIRST_SCRATCH]
        self.ranges = kernel.ranges(plan.gws, plan.lws)
        self.alignment = max((p.parameter.alignment for p in kernel.pointers), default=1)

    def values_with(self, scalars: Mapping[str, object]) -> Sequence[object]:
        """The declared arguments, with those that a call names replaced."""
        if not scalars:
            return self.plan.arguments
        values, signature = list(self.plan.arguments), self.kernel.signature
        positions = {p.name: at for at, p in enumerate(signature.parameters) if p.space == "value"}
        for name, value in scalars.items():
            if name not in positions:
                raise TypeError(f"{signature} takes no value named {name!r}")
            values[positions[name]] = value
        return values

    def build(self, queue: Queue, arrays: Sequence[Any], shared: Sequence[bool]) -> Executable:
        numbered = enumerate(self.plan.outputs, len(arrays) - len(self.plan.outputs))
        outputs = {k: View(k, y.dtype, y.shape, y.strides) for k, y in numbered}
        program = None if 0 in self.plan.gws else self.kernel.program
        memories = self._memories(arrays, outputs, shared)
        plan_for = functools.partial(plan_launch, program, memories, tuple(outputs.values()))
        kind = queue.backend.memory_kind(arrays[: len(self.plan.inputs)])
        built = build(queue, plan_for, any_is_large(arrays), self.kernel.built)
        return Executable(queue, built, kind)

    def _slot_of(self, position: int) -> int:
        """Of what is bound to the pointer at this position among the arguments."""
        bound, inputs = self.plan.arguments[position], len(self.plan.inputs)
        if isinstance(bound, Input | Output):
            return bound.index + (inputs + len(self.tables)) * isinstance(bound, Output)
        return inputs + [*self.tables].index(position) if position in self.tables else FIRST_SCRATCH

    def _memories(
        self, arrays: Sequence[Any], outputs: Mapping[int, View], shared: Sequence[bool]
    ) -> Iterable[PointedMemory]:
        memories: dict[Hashable, PointedMemory] = {}
        for pointer in self.kernel.pointers:
            bound, slot = self.plan.arguments[pointer.position], self._slot_of(pointer.position)
            if isinstance(bound, Scratch):
                memory = PointedMemory(self._scratch_view(bound, pointer.parameter))
            else:
                array, is_output = arrays[slot], isinstance(bound, Output)
                view = outputs[slot] if array is None else view_of(array, slot)
                if isinstance(bound, Input | Output):
                    layouts = self.plan.outputs if is_output else self.plan.inputs
                    view = view.with_axes(layouts[bound.index].axis_order)
                staged = array is not None and (
                    (isinstance(bound, Output) and shared[bound.index])
                    or not pointer.takes_in_place(
                        view.is_c_contiguous, array.flags.writable, address_of(array)
                    )
                )
                memory = PointedMemory(view, staged, copied_back=is_output)
                memory.zeroed = isinstance(bound, ZeroedIfNew) and array is None
            pointer.check(memory.view, self.kernel.signature.name)
            # An array that is bound twice is still one piece of memory.
            first = memories.setdefault(pointer if slot == FIRST_SCRATCH else slot, memory)
            first.pointers.append(pointer)
            first.staged |= memory.staged
            first.zeroed |= isinstance(bound, Output | Scratch) and bound.zeroed
        return memories.values()

    def _scratch_view(self, scratch: Any, parameter: Parameter) -> View:
        item_bytes = parameter.type.nbytes or 1
        nbytes = (size := scratch.size) * item_bytes
        if isinstance(scratch, InternalTensor) and self.plan.inputs:
            as_declared = size * self.plan.inputs[0].dtype.itemsize
            nbytes = max(nbytes, -(-as_declared // item_bytes) * item_bytes)
        dtype = min(parameter.type.dtypes, key=lambda d: d.itemsize, default=np.dtype("u1"))
        return View.contiguous(FIRST_SCRATCH, dtype, (nbytes // dtype.itemsize,))


def _check_binding(argument: object, parameter: Parameter) -> None:
    if not isinstance(argument, Input | Output | Scratch):
        return
    if parameter.space not in ("global", "constant"):
        raise TypeError(f"{argument} is bound to `{parameter}`, which is no global pointer")
    if parameter.const and isinstance(argument, Output):
        raise TypeError(f"{argument} is bound to `{parameter}`, which the kernel can't write")


def _check_outs(outs: Sequence[DeviceArray], layouts: Sequence[Layout]) -> None:
    if len(outs) != len(layouts):
        raise ValueError(f"out has {len(outs)} arrays, and there are {len(layouts)} outputs")
    for array, layout in zip(outs, layouts, strict=True):
        if array.shape != layout.shape:
            raise ValueError(f"out has shape {array.shape}, and the output has {layout.shape}")
        if array.dtype != layout.dtype:
            raise TypeError(f"out has dtype {array.dtype}, and the output has {layout.dtype}")
        require_writable(array, "out")
    require_apart(outs)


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
