"""Records our own operations and users' kernels, by calling them with a tape's arrays.

Their front ends run as they always do. Only what they would have launched is recorded instead.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from types import MappingProxyType, SimpleNamespace
from typing import Any, NamedTuple, NoReturn

import dpnp

from syclprims._compiler.bodies import SURE_TO_FIT
from syclprims._dispatch.calls import Call, Planner, selection_for
from syclprims._dispatch.executable import Executable
from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._dispatch.tracers import Tracer
from syclprims._ir.jobs import Job
from syclprims._ir.plan import FaultCheck, Plan
from syclprims._ir.problems import Problem, Role
from syclprims._ir.specs import DeviceCaps, Shape
from syclprims._ir.statements import Extern, Statement
from syclprims._ir.views import COUNTER, View
from syclprims._runtime.arrays import register, view_of
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, FaultError, Queue
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.places import Place, array_holding, byte_range
from syclprims._tracing.hazards import unrecorded
from syclprims._tracing.layouts import layout_of
from syclprims._tracing.placeholders import Placeholder, current_data, is_raw
from syclprims._tracing.refusals import Declined, Needs, Unfusable, Unsettled
from syclprims._tracing.state import thread
from syclprims._tracing.tape import Tape
from syclprims._variants.variant import Arena
from syclprims.selector import stages_of

# Overlap checks need addresses, so a buffer with no memory gets a range that no real one has.
_FIRST_ADDRESS, _BUFFER_SPACING = 1 << 61, 1 << 48


class Traced(Placeholder):
    """What a front end gets for `array`, whether that has memory yet or not."""

    __slots__ = (
        "array",
        "as_dpnp",
        "data",
        "dtype",
        "flags",
        "place",
        "shape",
        "strides",
        "tape",
        "view",
    )

    def __init__(self, tape: Tape, array: Any) -> None:
        self.tape, self.array = tape, array
        self.as_dpnp = array_holding(array) if is_raw(array) else array
        self.view, self.data = tape.view(self.as_dpnp), current_data(array)
        self.place = tape.place_of(self.view)
        self.dtype, self.shape, self.strides = self.view[1:4]
        if is_raw(self.data):
            self.flags = self.data.flags
        else:
            is_writable, is_dense = self.data.layout.is_writable, self.view.is_c_contiguous
            self.flags = SimpleNamespace(writable=is_writable, c_contiguous=is_dense)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise Unfusable("it reads a value on the host")

    __bool__ = __array__


class _Recipe(NamedTuple):
    """How a call is recorded: once `checks` have passed, as its job's statement or as `extern`."""

    job: Job[Any]
    checks: Executable | None
    extern: Executable | None


class _TapeBackend(Tracer):
    """A call's first array is Traced. Others may be raw ones of our own, such as an upload."""

    array_types = MappingProxyType({Traced: lambda array: array})
    wrap: Any = staticmethod(lambda array: array)
    queue_of: Any = staticmethod(BACKEND.queue_of)
    memory_kind: Any = staticmethod(BACKEND.memory_kind)

    def beside(self, others: Any, value: Any) -> Any:
        return Traced(others[0].tape, value)

    def read_only_view(self, array: Any, shape: Shape, strides: Shape) -> Any:
        whole = array.tape.pending_of(array.as_dpnp)
        layout = layout_of(
            whole.layout.target, whole.layout.kind, False, array.dtype, shape, strides
        )
        return Traced(array.tape, array_holding(whole.view(layout, 0)))

    def address(self, array: Any) -> int:
        if is_raw(array.data):
            return int(BACKEND.address(array.data))
        return int(_FIRST_ADDRESS + array.view.buffer * _BUFFER_SPACING + self.offset_of(array))

    def memory_of(self, array: Any) -> Any:
        """For an array with no memory, its storage tells the size."""
        storage = array.tape.storages[array.view.buffer]
        return storage if storage.memory is None else storage.memory

    def offset_of(self, array: Any) -> int:
        start = array.tape.storages[array.view.buffer].start
        return int(start + array.view.offset * array.dtype.itemsize)

    def describe(self, arrays: Any) -> Hashable:
        return tuple([None if x is None else self._layout(x) for x in arrays])

    def _layout(self, array: Any) -> Hashable:
        is_large = self.memory_of(array).nbytes >= LARGE_BUFFER_BYTES
        return view_of(array), array.place.kind, not self.offset_of(array), is_large

    def record_call(self, call: Call, arrays: list[Any]) -> None:
        tape = _tape_of(arrays)
        for slot, array in enumerate(arrays):
            if is_raw(array):
                tape.young.add(byte_range(BACKEND.memory_of(array)).start)
                arrays[slot] = Traced(tape, tape.owner.uploaded(array))
        queue = self.queue_of(arrays)
        key = _Recipe, call.job_of, call.options, call.kernel, queue.target, self.describe(arrays)
        job, checks, extern = plans.get(key) or remembered(key, _recipe(Planner(call, arrays)))
        if checks:
            _check(checks, queue, arrays)
        if extern:
            self.record_extern(extern, arrays, call.scalars, _written_inputs(job.work))
            return
        _add_outputs(job.outputs, self.memory_kind(arrays), arrays)

        def on_tape(view: View) -> View:
            if view.buffer == COUNTER:
                return view
            first: View = arrays[view.buffer].view
            return first.laid_out(view.shape, view.strides, view.offset)

        slots = tape.add_scalars(call.scalars)
        tape.draft.append(job.work.with_views(on_tape).with_slots(slots.__getitem__))

    def record_extern(
        self,
        executable: Executable,
        arrays: list[Any],
        scalars: Sequence[Any],
        written: Collection[int],
    ) -> None:
        tape, outputs = _tape_of(arrays), executable.plan.outputs
        for slot in written:
            if arrays[slot] is not None:
                tape.target(arrays[slot].as_dpnp)
        _add_outputs(outputs, executable.memory_kind, arrays)
        views = tuple([None if array is None else array.view for array in arrays])
        slots = tuple(sorted({*written, *[view.buffer for view in outputs]}))
        tape.draft.append(Extern(executable, views, slots, tape.add_scalars(scalars)))


register(_TapeBackend())


def _tape_of(arrays: list[Any]) -> Tape:
    return next(array.tape for array in arrays if type(array) is Traced)


def _add_outputs(outputs: Sequence[View], kind: str, arrays: list[Any]) -> None:
    tape = _tape_of(arrays)
    for slot, dtype, shape, strides, _, _ in outputs:
        if arrays[slot] is None:
            new = tape.new(Place(tape.queue, kind), dtype, shape, strides)
            arrays[slot] = Traced(tape, tape.array(new))
        else:
            tape.target(arrays[slot].as_dpnp)


def _written_inputs(work: Statement | Problem) -> list[int]:
    """A snippet may write to its raw inputs, with an atomic for one."""
    if isinstance(work, Statement) or not work.functors.user_code:
        return []
    return [operand.slot for operand in work.buffers if operand.role is Role.BUFFER]


def _recipe(planner: Planner) -> _Recipe:
    job, kernel = planner.described(), planner.call.kernel
    if job.checks_inline:
        raise Unfusable("it waits for its own kernel's asserts")

    def checking(caps: DeviceCaps) -> Plan:
        scratch = Arena()
        stages = stages_of(job.checks, caps, scratch)
        return Plan((), tuple(scratch.sizes), (*stages, FaultCheck()))

    def unchecked(caps: DeviceCaps) -> Plan:
        work = planner.job(caps)._replace(checks=())
        return selection_for(work, planner.queue, caps, kernel).plan

    shape = job.work.target.shape if isinstance(job.work, Statement) else (0,)
    fuses = kernel is None and 0 not in shape and len(shape) - shape.count(1) <= SURE_TO_FIT
    checks = planner.executable(checking) if job.checks else None
    return _Recipe(job, checks, None if fuses else planner.executable(unchecked))


def _check(checks: Executable, queue: Queue, arrays: list[Any]) -> None:
    """A bad index must raise at its own line. Only indices that the tape computes launch it."""
    indices: list[Any] = [None] * len(arrays)
    for slot in checks.slots:
        tape, indices[slot] = arrays[slot].tape, arrays[slot].data
        if not is_raw(indices[slot]):
            raise Unsettled("it waits for its indices", tape, Needs.NONE, indices[slot])
        if arrays[slot].view.buffer in tape.written:
            raise Unsettled("it waits for its indices", tape, Needs.NONE)
    try:
        checks.run(queue, indices, ())
    except FaultError:
        raise Unfusable("an index is out of bounds") from None
    for watch in _tape_of(arrays).owner.watches:
        watch.after_check(checks, indices)


def record_or_run(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """A call that can't be recorded runs at once, and so raises its own error if it has one."""
    if thread.in_call is None and (recorder := thread.recorder):
        result = recorder.record(_call_traced, (function, args, kwargs), {})
        if type(result) is not Declined:
            return result
    return unrecorded(function, args, kwargs, lambda args, kwargs: (*args, *kwargs.values()))


def _call_traced(tape: Tape, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    args = [_traced(tape, x) for x in args]
    kwargs = {k: _traced(tape, x) for k, x in kwargs.items()}
    outs = kwargs.get("out")
    if type(outs) in (tuple, list):
        kwargs["out"] = outs = tuple([_traced(tape, x) for x in outs])
    if Traced not in map(type, [*args, *kwargs.values(), *(outs if type(outs) is tuple else ())]):
        raise Unfusable("it has no array")
    result = function(*args, **kwargs)
    if type(result) is tuple:
        return tuple([x.array for x in result])
    return getattr(result, "array", None)


def _traced(tape: Tape, value: Any) -> Any:
    if hasattr(type(value), "__next__"):
        raise Unfusable("a front end may run twice, and an iterator can be read only once")
    return Traced(tape, value) if isinstance(value, dpnp.ndarray) or is_raw(value) else value
