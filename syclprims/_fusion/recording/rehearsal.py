"""Lets `explain` run a fused function, and then undo its writes to the arrays that were there."""

from typing import Any

from numpy.typing import NDArray

from syclprims._fusion.graph.schedule import Schedule
from syclprims._fusion.graph.statements import Batch
from syclprims._runtime.backend import Memory
from syclprims._runtime.sycl.interception.placeholders import Place, byte_range
from syclprims.selector import Selection


class Rehearsal:
    """A tape's witness. `first` is the choice of the first kernel that was launched."""

    def __init__(self) -> None:
        self.first: Selection | None = None
        self._new: set[range] = set()
        self._old: dict[range, Memory] = {}
        self._saved: dict[range, tuple[Place, Any, NDArray[Any]]] = {}

    def before_read(self, memory: Memory) -> None:
        if byte_range(memory) not in self._new:
            self._old[byte_range(memory)] = memory  # held, so that no new array gets its address

    def after_creation(self, memory: Memory) -> None:
        """It may be only a new view, but then its memory has been read before."""
        if byte_range(memory) not in self._old:
            self._new.add(byte_range(memory))

    def before_write(self, place: Place, memory: Any) -> None:
        addresses = byte_range(memory)
        if addresses not in self._new and addresses not in self._saved:
            place.queue.wait()
            self._saved[addresses] = place, memory, memory.copy_to_host()

    def after_batch(
        self, batch: Batch, schedule: Schedule, storages: Any, numbers: Any, kept: list[Any]
    ) -> None:
        self.first = self.first or schedule.first
        given = {id(storage.memory) for storage in storages}
        self._new |= {
            byte_range(each) for each in kept if each is not None and id(each) not in given
        }

    def undo(self) -> None:
        for place, memory, contents in reversed(self._saved.values()):
            place.queue.wait()
            memory.copy_from_host(contents)
