"""One call of an operation: finds or makes its plan, and runs it."""

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn, ParamSpec

import dpnp

from syclprims._core.cache import BoundedCache
from syclprims._core.plan import Plan
from syclprims._core.problems import AnyProblem, Job
from syclprims._core.specs import MAX_ALIGNMENT, DeviceCaps
from syclprims._problems.copies import copy_job
from syclprims._runtime import arrays as device_arrays
from syclprims._runtime.arrays import Array, UsmArray, usm_array
from syclprims._runtime.device_facts import facts_of
from syclprims._runtime.executor import Executable, FaultError
from syclprims._runtime.private import address_of, as_dpnp
from syclprims._runtime.programs import LARGE_BUFFER_BYTES
from syclprims._runtime.stream import Stream, stream_of
from syclprims._tuning import winners
from syclprims.selector import Choice, Explanation, Key, select

P = ParamSpec("P")


class Call(NamedTuple):
    """An operation with its arguments checked.

    Attributes:
        job_of: Takes the device's caps, the spec or None of each input and out, and `options`.
        inputs: None stands for one that was left out.
        outs: What the user passed for each output, or None.
        options: Equal options must mean the same job, as plans are kept by them.
        scalars: One slot for each of the problem's scalars.
        raise_fault: Raises the error for the bad index that a kernel met.
        in_step: The inputs of which each element is read only to write the same element of the
            outputs. One that is the very view of an output needs no copy.
    """

    job_of: Callable[..., Job]
    inputs: tuple[UsmArray | None, ...]
    outs: tuple[Array | None, ...]
    options: tuple[Hashable, ...]
    kernel: str | None = None
    scalars: bytes = b""
    raise_fault: Callable[[], NoReturn] | None = None
    in_step: tuple[int, ...] = ()


_executables: BoundedCache[Hashable, Executable] = BoundedCache(1024)
forget_plans = _executables.clear


def operation(describe: Callable[P, Call]) -> Callable[P, dpnp.ndarray]:
    """Makes a public function of one that describes a call, which `explain` can still reach."""

    @functools.wraps(describe)
    def function(*args: P.args, **kwargs: P.kwargs) -> dpnp.ndarray:
        return run(describe(*args, **kwargs))[0]

    function.__module__ = "syclprims"
    function.__annotations__ = describe.__annotations__ | {"return": dpnp.ndarray}
    vars(function).update(
        __signature__=inspect.signature(describe).replace(return_annotation=dpnp.ndarray),
        _describe=describe,
    )
    return function


def run(call: Call) -> list[Any]:
    """Returns each output: the user's own object, or a new dpnp array."""
    job_of, inputs, outs, options, kernel, scalars, raise_fault, _ = call
    if kernel is not None:
        _require_name(kernel)
    one_new_output = len(outs) == 1 and outs[0] is None  # the usual call, kept short
    arrays = [*inputs, None] if one_new_output else arrays_of(call, copy_overlaps=True)
    key: tuple[Any, ...] = (job_of, options, kernel)
    queue = None
    for array in arrays:
        if array is None:
            key += (None,)
        else:
            if queue is None:
                queue = array.sycl_queue
            elif array.sycl_queue is not queue and array.sycl_queue != queue:
                stream_for(arrays)  # raises the error that names both queues
            address, memory = address_of(array) | MAX_ALIGNMENT, array.usm_data
            key += (
                array.dtype,
                array.shape,
                array.strides,
                address & -address,
                type(memory),
                memory.nbytes >= LARGE_BUFFER_BYTES,
            )
    stream = stream_of(queue)
    key += (stream.target,)
    executable = _executables.get(key) or _executables.put(key, prepare(call, arrays)[0])
    try:
        executable.run(stream, arrays, scalars)
    except FaultError:
        pass
    else:
        if one_new_output:
            return [as_dpnp(arrays[-1])]
        results = zip(outs, arrays[len(inputs) :], strict=True)
        return [as_dpnp(new) if out is None else out for out, new in results]
    assert raise_fault is not None
    raise_fault()


def _require_name(kernel: object) -> None:
    if not isinstance(kernel, str | None):
        raise TypeError(f"kernel is {kernel!r}; it must be a kernel's name, as explain lists")


def arrays_of(call: Call, copy_overlaps: bool) -> list[UsmArray | None]:
    """The call's inputs and outputs, in the order of its slots."""
    arrays = list(call.inputs)
    for given in call.outs:
        out = None if given is None else usm_array(given, "out")
        if out is not None:
            device_arrays.require_writable(out, "out")
            for slot, array in enumerate(call.inputs if copy_overlaps else ()):
                if (
                    array is not None
                    and arrays[slot] is array
                    and _clash(array, out, slot in call.in_step)
                ):
                    arrays[slot] = contiguous_copy(array)
        arrays.append(out)
    return arrays


def _clash(array: UsmArray, out: UsmArray, in_step: bool) -> bool:
    def view(a: UsmArray) -> Hashable:
        return address_of(a), a.itemsize, a.shape, a.strides

    return device_arrays.may_overlap(array, out) and not (in_step and view(array) == view(out))


def contiguous_copy(array: UsmArray) -> UsmArray:
    return run(Call(copy_job, (array,), (None,), ()))[0].get_array()


def copy_into(target: UsmArray, source: UsmArray) -> None:
    run(Call(copy_job, (source,), (target,), ()))


def job_of(call: Call, arrays: Sequence[UsmArray | None], caps: DeviceCaps) -> Job:
    specs = [None if array is None else device_arrays.spec_of(array) for array in arrays]
    return call.job_of(caps, *specs, *call.options)


def _plan(
    call: Call,
    arrays: Sequence[UsmArray | None],
    stream: Stream,
    caps: DeviceCaps,
    choice: Choice | None,
) -> tuple[Plan, Explanation]:
    def tuned(key: Key, problem: AnyProblem) -> Choice | None:
        return winners.current().find(facts_of(stream.queue.sycl_device), problem)

    _require_name(call.kernel)
    return select(job_of(call, arrays, caps), caps, choice or call.kernel, tuned)


def stream_for(arrays: Sequence[UsmArray | None]) -> Stream:
    return stream_of(device_arrays.common_queue([array for array in arrays if array is not None]))


def build(
    call: Call, arrays: Sequence[UsmArray | None], choice: Choice | None = None
) -> tuple[Executable, Explanation, Plan]:
    """Plans and builds, with smaller groups if a kernel can't have as many as the device."""
    stream = stream_for(arrays)
    usm_type = device_arrays.common_usm_type([array for array in arrays if array is not None])
    caps = stream.caps
    while True:
        plan, explanation = _plan(call, arrays, stream, caps, choice)
        executable = Executable(stream, plan, arrays, usm_type)
        limit = executable.group_limit()
        if limit is None:
            return executable, explanation, plan
        caps = replace(caps, max_group_size=limit)


def prepare(
    call: Call, arrays: Sequence[UsmArray | None], choice: Choice | None = None
) -> tuple[Executable, Explanation]:
    return build(call, arrays, choice)[:2]


def explanation_of(call: Call) -> Explanation:
    arrays = arrays_of(call, copy_overlaps=False)
    stream = stream_for(arrays)
    return _plan(call, arrays, stream, stream.caps, None)[1]
