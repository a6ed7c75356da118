"""Where a call of ours leaves the eager road: inside `fuse`, its arrays belong to a tracer."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from threading import get_ident
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from syclprims._dispatch.executable import Executable
from syclprims._runtime.arrays import backend_of
from syclprims._runtime.backend import Backend, Queue
from syclprims._runtime.monitors import Activity, probed

if TYPE_CHECKING:
    from syclprims._dispatch.calls import Call

P = ParamSpec("P")
R = TypeVar("R")

recorders: dict[int, Callable[[Any, Any, Any], Any]] = {}
"""For each thread in a fused function: what calls a function with a tracer's arrays."""


def recordable(function: Callable[P, R]) -> Callable[P, R]:
    """For an entry point whose work all goes through `calls.run` or `execute`."""

    @functools.wraps(function)
    def entry_point(*args: P.args, **kwargs: P.kwargs) -> Any:
        if recorders and (record := recorders.get(get_ident())):
            return record(function, args, kwargs)
        return function(*args, **kwargs)

    return entry_point


class Tracer(Backend):
    """Its arrays may have no memory yet. Both methods put the new outputs in `arrays`."""

    is_tracer = True

    @abstractmethod
    def record_call(self, call: "Call", arrays: list[Any]) -> None: ...

    @abstractmethod
    def record_extern(
        self,
        executable: Executable,
        arrays: list[Any],
        scalars: Sequence[Any],
        written: Collection[int],
    ) -> None: ...


@probed(Activity.EAGER_CALL)
def execute(
    queue: Queue,
    executable: Executable,
    arrays: list[Any],
    scalars: Sequence[Any],
    written: Collection[int],
) -> None:
    """Runs or records a user's kernel, which may write to its outputs and the `written` slots."""
    if recorders and isinstance(backend := backend_of(arrays), Tracer):
        backend.record_extern(executable, arrays, scalars, written)
    else:
        executable.run(queue, arrays, scalars)
