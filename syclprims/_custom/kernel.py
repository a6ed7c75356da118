"""`Kernel`: a user's OpenCL C kernel, called on dpnp arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

from syclprims._core.cache import BoundedCache
from syclprims._core.plan import Program
from syclprims._custom import sources
from syclprims._custom.defines import user_defines
from syclprims._custom.launcher import Launcher
from syclprims._runtime.arrays import ARRAY_TYPES, common_queue
from syclprims._runtime.devices import Target, find_queue
from syclprims._runtime.stream import Stream, stream_of
from syclprims.selector import Explanation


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
        code = sources.load(source, sources.require_text(options, "options"))
        entry = "" if entry is None else sources.require_text(entry, "entry")
        self._program = Program(user_defines(defines) + code.text, entry, code.options, False)
        self._launchers: BoundedCache[Target, Launcher] = BoundedCache(64)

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
        stream = _stream_of_arrays((*args, *named.values()) if named else args)
        launcher = self._launcher(stream)
        values: Sequence[object] = args
        if named or len(args) != len(launcher.signature.parameters):
            values = launcher.signature.bind(args, named)
        launcher.submit(stream, launcher.check(values), launcher.ranges(gws, lws))

    def __repr__(self) -> str:
        built = list(self._launchers.values())
        return f"<Kernel {built[0].signature if built else self._program.entry or '(not built)'}>"

    def __getstate__(self) -> Program:
        """Pickles without what is built, so that a spawned worker can be sent one."""
        return self._program

    def __setstate__(self, program: Program) -> None:
        self._program, self._launchers = program, BoundedCache(64)

    def _explain(self, /, *args: object, gws: object, lws: Any = None, **named: Any) -> Explanation:
        launcher = self._launcher(_stream_of_arrays((*args, *named.values())))
        launcher.check(launcher.signature.bind(args, named))
        return launcher.explain(gws, lws)

    def _launcher(self, stream: Stream) -> Launcher:
        return self._launchers.get(stream.target) or self._launchers.put(
            stream.target, Launcher(stream, self._program)
        )


def _stream_of_arrays(values: Sequence[object]) -> Stream:
    queue = None
    for value in values:
        if isinstance(value, ARRAY_TYPES):
            if queue is None:
                queue = value.sycl_queue
            elif value.sycl_queue != queue:
                common_queue([each for each in values if isinstance(each, ARRAY_TYPES)])  # raises
    return stream_of(find_queue() if queue is None else queue)
