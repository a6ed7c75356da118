"""`Kernel`: a user's OpenCL C kernel, called on dpnp arrays."""

import functools
import itertools
import weakref
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

from syclprims._cache import BoundedCache
from syclprims._custom import sources
from syclprims._custom.compiled import CompiledKernel
from syclprims._custom.defines import with_user_defines
from syclprims._custom.pointers import Pointer
from syclprims._custom.staging import PointedMemory, plan_launch
from syclprims._dispatch.executable import Executable, any_is_large, build
from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._dispatch.tracers import execute, recordable
from syclprims._explanation import Explanation
from syclprims._ir.plan import Program
from syclprims._runtime.arrays import address_of, as_array, backend_of, queue_among, view_of
from syclprims._runtime.atomics import require_atomic_memory
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, DeviceArray, Queue
from syclprims._runtime.overlap import require_writable, shares_memory, view_key


class Kernel:
    """An OpenCL C kernel that takes dpnp arrays, and checks each call against its real signature.

    It compiles at its first call on each device. Its body is trusted code: nothing stops it from
    reading or writing outside an array.

    Args:
        source: The code as a str, a `pathlib.Path` to it, or a list of these to join in order.
        entry: The kernel's name. It may be left out when the source has one kernel.
        defines: Macros by name. A value is a str, a number, a dtype, a list of numbers or None.
        options: Build options, as `clBuildProgram` takes them.

    Examples:
        >>> saxpy = sp.Kernel('''
        ... kernel void saxpy(global const float *x, global float *y, float a) {
        ...     size_t i = get_global_id(0);
        ...     y[i] += a * x[i];
        ... }''')
        >>> x, y = dpnp.arange(4, dtype="float32"), dpnp.ones(4, dtype="float32")
        >>> saxpy(x[::-1], y, a=2.0, gws=x.size)
        >>> print(y)
        [7. 5. 3. 1.]
    """

    __module__ = "syclprims"

    def __init__(
        self,
        source: sources.Sources,
        entry: str | None = None,
        *,
        defines: Mapping[str, object] | None = None,
        options: str = "",
    ) -> None:
        program = sources.load(source, entry, sources.require_text(options, "options"))
        self.__setstate__(with_user_defines(program, defines))

    @recordable
    def __call__(self, /, *args: object, gws: object, lws: object = None, **named: object) -> None:
        """Queues the kernel, in order with dpnp's work.

        Args:
            *args: An array for each `global` or `constant` pointer, a `Local` for each `local`
                one, and a number, sequence or dict for each value.
            gws: The number of work-items: an int, or up to three. `gws[0]` is
                `get_global_size(0)`.
            lws: The size of a work-group, which must divide `gws`. By default it is the kernel's
                `reqd_work_group_size`, or else the driver's choice.
            **named: Arguments by the names of the kernel's parameters.

        Raises:
            BuildError: The source does not compile for the arrays' device.
            TypeError: An argument is missing, or of the wrong kind or dtype.
            ValueError: A value or a size is out of range, or an array can't be written.
        """
        queue, kernel, values = self._resolve(args, named)
        arrays, key = _checked_arrays(queue, kernel, values)
        arguments = kernel.arguments(queue, values)
        total, group = kernel.ranges(gws, lws)
        if 0 not in total:
            executable = plans.get(key) or remembered(key, _build(queue, kernel, arrays))
            launch = [(arguments, total, group)]
            execute(queue, executable, arrays, launch, kernel.written)

    def __repr__(self) -> str:
        built = list(self._compiled.values())
        return f"<Kernel {built[0].signature if built else self._program.entry or '(not built)'}>"

    def __getstate__(self) -> Program:
        """Pickles without what is built, so that a spawned worker can be sent one."""
        return self._program

    def __setstate__(self, program: Program) -> None:
        self._program = program
        self._compiled: BoundedCache[Hashable, CompiledKernel] = BoundedCache(64)

    def _explain(self, /, *args: object, gws: object, lws: Any = None, **named: Any) -> Explanation:
        queue, kernel, values = self._resolve(args, named)
        _checked_arrays(queue, kernel, values)
        kernel.arguments(queue, values)
        return kernel.explain(gws, lws)

    def _resolve(
        self, args: Sequence[object], named: Mapping[str, object]
    ) -> tuple[Queue, CompiledKernel, Sequence[object]]:
        """The queue, the kernel built for it, and a value for each of its parameters."""
        queue = queue_among((*args, *named.values()) if named else args)
        kernel = self._compiled.get(queue.target) or self._compiled.put(
            queue.target, CompiledKernel(queue, self._program)
        )
        if named or len(args) != len(kernel.signature.parameters):
            args = kernel.signature.bind(args, named)
        return queue, kernel, args


def _checked_arrays(
    queue: Queue, kernel: CompiledKernel, values: Sequence[object]
) -> tuple[list[DeviceArray], Hashable]:
    """The array of each pointer, and the key of their plan.

    An array that is passed in place adds nothing to the key, so a new shape needs no new plan.
    """
    arrays, staged = [], set()
    key: tuple[object, ...] = (kernel,)
    for pointer in kernel.pointers:
        parameter = pointer.parameter
        arrays.append(array := as_array(values[pointer.position], parameter.name))
        if array is pointer.last_in_place() and (parameter.const or array.flags.writable):
            continue
        pointer.check(array, kernel.signature.name)
        backend = backend_of([array])
        if kernel.has_atomics and not parameter.const:
            require_atomic_memory(queue, [array], f"`{parameter}`")
        if not _is_in_place(pointer, array):
            if not parameter.const:
                require_writable(array, f"the array for `{parameter}`, which is not const,")
            staged.add(_identity(array))
            key += (pointer.position, backend.describe([array]))
        elif backend.memory_of(array).nbytes >= LARGE_BUFFER_BYTES:
            key += ("large",)
        else:
            pointer.last_in_place = weakref.ref(array)
    if staged:
        _require_no_lost_writes(kernel, arrays, staged)
        views = [_identity(array) for array in arrays]
        key += (tuple([views.index(view) if view in staged else None for view in views]),)
    return arrays, key


def _require_no_lost_writes(
    kernel: CompiledKernel, arrays: Sequence[DeviceArray], staged: Collection[Hashable]
) -> None:
    """A `staged` view is copied back whole, over whatever another pointer wrote there."""
    pairs = zip((pointer.parameter for pointer in kernel.pointers), arrays, strict=True)
    written = [(parameter, array) for parameter, array in pairs if not parameter.const]
    for (parameter, array), (other, other_array) in itertools.permutations(written, 2):
        view = _identity(array)
        if view in staged and view != _identity(other_array) and shares_memory(array, other_array):
            raise ValueError(
                f"the arrays for `{other}` and `{parameter}` share memory, and the second is "
                "strided or misaligned, so copying it back would undo writes through the first; "
                "declare const the pointer that is only read, or pass a copy"
            )


def _is_in_place(pointer: Pointer, array: DeviceArray) -> bool:
    flags = array.flags
    return pointer.takes_in_place(flags.c_contiguous, flags.writable, address_of(array))


def _identity(array: DeviceArray) -> Hashable:
    return view_key(array), array.dtype


def _build(queue: Queue, kernel: CompiledKernel, arrays: Sequence[DeviceArray]) -> Executable:
    pairs = list(zip(kernel.pointers, arrays, strict=True))
    staged = {_identity(array) for pointer, array in pairs if not _is_in_place(pointer, array)}
    buffers: dict[Hashable, PointedMemory] = {}
    for slot, (pointer, array) in enumerate(pairs):
        # One view that is passed twice is still one piece of memory.
        view = _identity(array)
        buffer = buffers.setdefault(
            view if view in staged else slot, PointedMemory(view_of(array, slot), view in staged)
        )
        buffer.pointers.append(pointer)
        buffer.copied_back |= not pointer.parameter.const
    plan_for = functools.partial(plan_launch, kernel.program, buffers.values(), ())
    return Executable(queue, build(queue, plan_for, any_is_large(arrays), kernel.built))
