"""One call of an operation that the selector plans: finds its cached plan, and runs it."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple, NoReturn, ParamSpec, TypeAlias

from syclprims._compiler.lowering import lowered_alone
from syclprims._dispatch import tuning_cache
from syclprims._dispatch.executable import BuiltPlan, Executable, any_is_large, build
from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._dispatch.templates import Family, pattern_of
from syclprims._dispatch.tracers import recordable, recorders
from syclprims._ir.jobs import Job, Out
from syclprims._ir.plan import Plan
from syclprims._ir.problems import Problem
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import COPY, Statement
from syclprims._ir.views import View
from syclprims._runtime.arrays import BACKENDS, as_array, backend_of, view_of
from syclprims._runtime.backend import Array, Arrays, DeviceArray, FaultError, NewArray, Queue
from syclprims._runtime.monitors import Activity, probed
from syclprims._runtime.overlap import may_overlap, require_writable, view_key
from syclprims.selector import Choice, Selection

P = ParamSpec("P")
Views: TypeAlias = Sequence[View | None]


class Call(NamedTuple):
    """An operation with its arguments checked.

    Attributes:
        job_of: Defines it. It takes the device's caps, the View or None of each input, an Out for
            each output, and `options`.
        inputs: None stands for one that was left out.
        outs: What the user passed for each output, or None.
        options: Equal options must mean the same job, as plans are cached by them.
        scalars: The value in each slot.
        raise_fault: Raises the error for the bad index that a kernel met.
        elementwise: The inputs of which each element is read only to write the same element of the
            outputs. If one is the very view of an output, it needs no copy.
    """

    job_of: Callable[..., Job[Any]]
    inputs: tuple[DeviceArray | None, ...]
    outs: tuple[Array | None, ...]
    options: tuple[Hashable, ...]
    kernel: str | None = None
    scalars: Sequence[bytes] = ()
    raise_fault: Callable[[], NoReturn] | None = None
    elementwise: tuple[int, ...] = ()


def operation(describe: Callable[P, Call]) -> Callable[P, NewArray]:
    """Makes a public function of one that returns a Call. `explain` and `tune` use the original."""
    return _published(describe, itemgetter(0), NewArray, "dpnp.ndarray")


def operation_with_pair(describe: Callable[P, Call]) -> Callable[P, tuple[NewArray, NewArray]]:
    """The same for an operation that has two outputs."""
    pair = tuple[NewArray, NewArray]
    return _published(describe, tuple, pair, "tuple[dpnp.ndarray, dpnp.ndarray]")


def _published(
    describe: Callable[P, Call], returned: Callable[[list[Any]], Any], result: object, spelled: str
) -> Callable[P, Any]:
    @recordable
    @functools.wraps(describe)
    def recorded(*args: P.args, **kwargs: P.kwargs) -> Any:
        return returned(run(describe(*args, **kwargs)))

    @functools.wraps(describe)
    def public(*args: P.args, **kwargs: P.kwargs) -> Any:
        if recorders:  # testing here too saves an eager call a frame
            return recorded(*args, **kwargs)
        return returned(run(describe(*args, **kwargs)))

    public.__module__ = "syclprims"
    public.__annotations__ = describe.__annotations__ | {"return": result}
    signature = inspect.signature(describe).replace(return_annotation=spelled)
    vars(public).update(__signature__=signature, _describe=describe)
    return public


@probed(Activity.EAGER_CALL)
def run(call: Call) -> list[Any]:
    """Returns each output: the user's own object, or a new array."""
    job_of, inputs, outs, options, kernel, scalars, raise_fault, _ = call
    if kernel is not None:
        _require_name(kernel)
    one_new_output = len(outs) == 1 and outs[0] is None  # the usual call, kept short
    arrays: list[Any] = [*inputs, None] if one_new_output else arrays_of(call, copy_overlaps=True)
    backend: Any = BACKENDS[type(inputs[0])] if inputs else backend_of(arrays)
    try:
        if backend.is_tracer:
            backend.record_call(call, arrays)
        else:
            queue = backend.queue_of(arrays)
            key = (job_of, options, kernel, queue.target, backend.describe(arrays))
            executable = plans.get(key) or remembered(key, Planner(call, arrays).recall())
            executable.run(queue, arrays, scalars)
    except FaultError:
        pass
    else:
        if one_new_output:
            return [backend.wrap(arrays[-1])]
        results = zip(outs, arrays[len(inputs) :], strict=True)
        return [backend.wrap(new) if out is None else out for out, new in results]
    assert raise_fault is not None
    raise_fault()  # outside the handler, so that the user's traceback has one error


def selection_for(
    job: Job[Problem], queue: Queue, caps: DeviceCaps, forced: str | Choice | None = None
) -> Selection:
    return Selection(job, caps, forced, functools.partial(tuning_cache.current().find, queue.facts))


class Planner:
    """Plans a call for the device of its arrays.

    Without `arrays`, it launches nothing, and plans for the copies that `arrays_of` would make.
    """

    def __init__(self, call: Call, arrays: list[Any] | None = None) -> None:
        _require_name(call.kernel)
        self.call = call
        self.arrays = arrays_of(call, copy_overlaps=False) if arrays is None else arrays
        self._backend = backend_of(self.arrays)
        self.queue = self._backend.queue_of(self.arrays)
        self._views = [None if x is None else view_of(x, k) for k, x in enumerate(self.arrays)]
        for slot, array in _overwritten_inputs(call, self.arrays) if arrays is None else ():
            self._views[slot] = View.contiguous(slot, array.dtype, array.shape)

    def described(
        self, caps: DeviceCaps | None = None, views: Views | None = None
    ) -> Job[Statement | Problem]:
        """What the front end makes of it."""
        views, count = views or self._views, len(self.call.inputs)
        outs = [Out(k, views[k], self._backend.is_tracer) for k in range(count, len(views))]
        return self.call.job_of(caps or self.queue.caps, *views[:count], *outs, *self.call.options)

    def job(self, caps: DeviceCaps | None = None, views: Views | None = None) -> Job[Problem]:
        job: Job[Any] = self.described(caps, views)
        if isinstance(job.work, Statement):
            return Job(lowered_alone(job.work, caps or self.queue.caps), *job[1:])
        return job

    def select(
        self,
        choice: Choice | None = None,
        caps: DeviceCaps | None = None,
        views: Views | None = None,
    ) -> Selection:
        """`choice` overrides the call's `kernel`, which overrides the tuning cache."""
        caps = caps or self.queue.caps
        return selection_for(self.job(caps, views), self.queue, caps, choice or self.call.kernel)

    def build(self, choice: Choice | None = None) -> Executable:
        return self.executable(lambda caps: self.select(choice, caps).plan)

    def executable(self, plan_for: Callable[[DeviceCaps], Plan]) -> Executable:
        """It serves calls whose arrays the backend describes alike."""
        return self._executable_of(build(self.queue, plan_for, any_is_large(self.arrays), {}))

    @probed(Activity.PLANNING)
    def recall(self) -> Executable:
        """What `build` gives, but from a template if like calls have had other sizes."""
        call, queue, is_large = self.call, self.queue, any_is_large(self.arrays)

        def built_for(numbers: Sequence[int]) -> BuiltPlan:
            views = _resized(self._views, numbers)
            return build(queue, lambda caps: self.select(None, caps, views).plan, is_large, {})

        form, numbers = _form_of(self._views)
        pattern, inputs = pattern_of(numbers)
        if not inputs:
            return self.build()
        key = Family, call.job_of, call.options, call.kernel, queue.target, is_large, form, pattern
        family = plans.get(key) or remembered(key, Family())
        if (built := family.recall(inputs)) is None:
            family.learn(pattern, inputs, built_for, built := built_for(numbers))
        return self._executable_of(built)

    def _executable_of(self, built: BuiltPlan) -> Executable:
        arrays, offset_of = self.arrays, self._backend.offset_of
        unshifted = [k for k, x in enumerate(arrays) if x is None or not offset_of(x)]
        return Executable(self.queue, built, self._backend.memory_kind(arrays), unshifted)


def _form_of(views: Views) -> tuple[tuple[Any, ...], list[int]]:
    """All of them but their extents and strides, and then those."""
    form = tuple([x and (x.dtype, len(x.shape), x.alignment) for x in views])
    return form, [number for x in views if x for number in x.shape + x.strides]


def _resized(views: Views, numbers: Sequence[int]) -> Views:
    """The inverse of `_form_of`."""
    unused = iter(numbers)
    return [x and x.laid_out(islice(unused, x.ndim), islice(unused, x.ndim)) for x in views]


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


def _copy_job(caps: DeviceCaps, source: View, out: Out) -> Job[Statement]:
    target = out.view(source.dtype, source.shape)
    return Job(Statement(COPY, target, (source,)), (target,))


def contiguous_copy(array: DeviceArray) -> DeviceArray:
    return as_array(run(Call(_copy_job, (array,), (None,), ()))[0], "the copy")


def copy_into(target: DeviceArray, source: DeviceArray, kernel: str | None = None) -> None:
    run(Call(_copy_job, (source,), (target,), (), kernel))
