"""Lets `explain` run a fused function, and then undo its writes to the arrays that were there."""

from typing import Any

from numpy.typing import NDArray

from syclprims._compiler.statements import Batch
from syclprims._dispatch.schedule import Schedule
from syclprims._runtime.backend import Memory, Queue
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.interception.placeholders import byte_range, place_of
from syclprims.selector import Selection


class Rehearsal:
    """A tape's witness. `first` is the choice of the first kernel that was launched."""

    def __init__(self) -> None:
        self.first: Selection | None = None
        self._new: set[range] = set()
        self._old: dict[range, Memory] = {}
        self._saved: dict[range, tuple[Queue, Any, NDArray[Any]]] = {}

    def before_use(self, data: Any, may_write: bool) -> None:
        memory = BACKEND.memory_of(data)
        addresses = byte_range(memory)
        if addresses not in self._new:
            self._old[addresses] = memory  # held, so that no new array gets its address
            if may_write and addresses not in self._saved:
                queue = place_of(data).queue
                queue.wait()
                self._saved[addresses] = queue, memory, memory.copy_to_host()

    def after_creation(self, data: Any) -> None:
        """It may be only a new view, but then its memory has been used before."""
        addresses = byte_range(BACKEND.memory_of(data))
        if addresses not in self._old:
            self._new.add(addresses)

    def after_batch(
        self, batch: Batch, schedule: Schedule, storages: Any, numbers: Any, kept: list[Any]
    ) -> None:
        self.first = self.first or schedule.first
        given = {id(storage.memory) for storage in storages}
        self._new |= {
            byte_range(each) for each in kept if each is not None and id(each) not in given
        }

    def undo(self) -> None:
        for queue, memory, contents in reversed(self._saved.values()):
            queue.wait()
            memory.copy_from_host(contents)
