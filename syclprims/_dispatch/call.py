"""One call of an operation that the selector plans: finds its cached plan, binds and launches."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterable
from threading import get_ident
from typing import Any, NamedTuple, NoReturn, ParamSpec

from syclprims._cache import BoundedCache
from syclprims._dispatch import tuning_cache
from syclprims._dispatch.executable import Executable, build, launch
from syclprims._ir.copies import copy_problem
from syclprims._ir.problems import Job
from syclprims._ir.specs import ArraySpec, DeviceCaps
from syclprims._runtime.arrays import BACKENDS, as_array, queue_of, spec_of
from syclprims._runtime.backend import Array, Arrays, DeviceArray, FaultError, NewArray
from syclprims._runtime.overlap import may_overlap, require_writable, view_key
from syclprims.selector import Choice, Selection

P = ParamSpec("P")


class Call(NamedTuple):
    """An operation with its arguments checked.

    Attributes:
        job_of: Lowers it. It takes the device's caps, the spec or None of each input and out, and
            `options`.
        inputs: None stands for one that was left out.
        outs: What the user passed for each output, or None.
        options: Equal options must mean the same job, as plans are cached by them.
        scalars: One slot for each of the functors' scalars.
        raise_fault: Raises the error for the bad index that a kernel met.
        elementwise: The inputs of which each element is read only to write the same element of the
            outputs. If one is the very view of an output, it needs no copy.
    """

    job_of: Callable[..., Job]
    inputs: tuple[DeviceArray | None, ...]
    outs: tuple[Array | None, ...]
    options: tuple[Hashable, ...]
    kernel: str | None = None
    scalars: bytes = b""
    raise_fault: Callable[[], NoReturn] | None = None
    elementwise: tuple[int, ...] = ()


_executables: BoundedCache[Hashable, Executable] = BoundedCache(4096)
fused_plans: BoundedCache[Hashable, Any] = BoundedCache(1 << 16)
"""Those of `fuse`, weighed by their statements."""

recorders: dict[int, Callable[..., Any]] = {}
"""For each thread in a fused function: what takes its operations' `describe`, args and kwargs."""


def forget_plans() -> None:
    _executables.clear()
    fused_plans.clear()


def operation(describe: Callable[P, Call]) -> Callable[P, NewArray]:
    """Makes a public function of one that returns a Call. `explain` and `tune` use the original."""

    @functools.wraps(describe)
    def function(*args: P.args, **kwargs: P.kwargs) -> NewArray:
        if recorders and (record := recorders.get(get_ident())):
            return record(describe, args, kwargs)[0]
        return run(describe(*args, **kwargs))[0]

    _publish(function, describe, NewArray, "dpnp.ndarray")
    return function


def operation_with_pair(describe: Callable[P, Call]) -> Callable[P, tuple[NewArray, NewArray]]:
    """The same for an operation that has two outputs."""

    @functools.wraps(describe)
    def function(*args: P.args, **kwargs: P.kwargs) -> tuple[NewArray, NewArray]:
        record = recorders.get(get_ident())
        first, second = record(describe, args, kwargs) if record else run(describe(*args, **kwargs))
        return first, second

    _publish(function, describe, tuple[NewArray, NewArray], "tuple[dpnp.ndarray, dpnp.ndarray]")
    return function


def _publish(function: Any, describe: Callable[..., Call], result: object, spelled: str) -> None:
    function.__module__ = "syclprims"
    function.__annotations__ = describe.__annotations__ | {"return": result}
    vars(function).update(
        __signature__=inspect.signature(describe).replace(return_annotation=spelled),
        _describe=describe,
    )


def run(call: Call) -> list[Any]:
    """Returns each output: the user's own object, or a new array."""
    job_of, inputs, outs, options, kernel, scalars, raise_fault, _ = call
    if kernel is not None:
        _require_name(kernel)
    one_new_output = len(outs) == 1 and outs[0] is None  # the usual call, kept short
    arrays: list[Any] = [*inputs, None] if one_new_output else arrays_of(call, copy_overlaps=True)
    queue = BACKENDS[type(inputs[0])].queue_of(arrays) if inputs else queue_of(arrays)
    backend = queue.backend

    key = (job_of, options, kernel, queue.target, backend.describe(arrays))
    executable = _executables.get(key) or _executables.put(key, Planner(call, arrays).build())
    try:
        launch(executable.bind(queue, arrays, scalars))
    except FaultError:
        pass
    else:
        if one_new_output:
            return [backend.wrap(arrays[-1])]
        results = zip(outs, arrays[len(inputs) :], strict=True)
        return [backend.wrap(new) if out is None else out for out, new in results]
    assert raise_fault is not None
    raise_fault()  # outside the handler, so that the user's traceback has one error


class Planner:
    """Plans a call for the device of its arrays.

    Without `arrays`, it launches nothing, and plans for the copies that `arrays_of` would make.
    """

    def __init__(self, call: Call, arrays: list[Any] | None = None) -> None:
        _require_name(call.kernel)
        self.call = call
        self.arrays = arrays_of(call, copy_overlaps=False) if arrays is None else arrays
        self.queue = queue_of(self.arrays)
        self._specs = [None if array is None else spec_of(array) for array in self.arrays]
        for slot, array in _overwritten_inputs(call, self.arrays) if arrays is None else ():
            self._specs[slot] = ArraySpec.contiguous(array.dtype, array.shape)

    def job(self, caps: DeviceCaps | None = None) -> Job:
        return self.call.job_of(caps or self.queue.caps, *self._specs, *self.call.options)

    def select(self, choice: Choice | None = None, caps: DeviceCaps | None = None) -> Selection:
        """`choice` overrides the call's `kernel`, which overrides the tuning cache."""
        tuned = functools.partial(tuning_cache.current().find, self.queue.facts)
        return Selection(self.job(caps), caps or self.queue.caps, choice or self.call.kernel, tuned)

    def build(self, choice: Choice | None = None) -> Executable:
        kind = self.queue.backend.memory_kind(self.arrays)
        return build(self.queue, lambda caps: self.select(choice, caps).plan, self.arrays, kind)


def _require_name(kernel: object) -> None:
    if not (kernel is None or isinstance(kernel, str)):
        raise TypeError(f"kernel is {kernel!r}; it must be a kernel's name, as explain lists")


def arrays_of(call: Call, copy_overlaps: bool) -> list[DeviceArray | None]:
    """The call's inputs and outputs, in the order of their slots."""
    arrays = list(call.inputs)
    for given in call.outs:
        out = None if given is None else as_array(given, "out")
        if out is not None:
            require_writable(out, "out")
        arrays.append(out)
    for slot, array in _overwritten_inputs(call, arrays) if copy_overlaps else ():
        arrays[slot] = contiguous_copy(array)
    return arrays


def _overwritten_inputs(call: Call, arrays: Arrays) -> Iterable[tuple[int, DeviceArray]]:
    """Those that a store to an output might change before they are read, each with its slot."""
    found = {}
    for out in arrays[len(call.inputs) :]:
        for slot, array in enumerate(call.inputs):
            if out is None or array is None or not may_overlap(array, out):
                continue
            if not (slot in call.elementwise and view_key(array) == view_key(out)):
                found[slot] = array
    return found.items()


def _copy_job(caps: DeviceCaps, source: ArraySpec, out: ArraySpec | None) -> Job:
    target = out or ArraySpec.contiguous(source.dtype, source.shape)
    return Job(copy_problem(source, 0, target, 1), 1, (target,))


def contiguous_copy(array: DeviceArray) -> DeviceArray:
    return as_array(run(Call(_copy_job, (array,), (None,), ()))[0], "the copy")


def copy_into(target: DeviceArray, source: DeviceArray, kernel: str | None = None) -> None:
    run(Call(_copy_job, (source,), (target,), (), kernel))
