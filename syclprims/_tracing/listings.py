"""Reads a tape's rows back as a batch of statements, in which each new array has its own buffer."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from syclprims._compiler.batch import Batch, Buffer, Liveness
from syclprims._compiler.condensing import condensed
from syclprims._ir.bytecode import SCALARS
from syclprims._ir.dtypes import SCALAR_BYTES
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import AnyStatement
from syclprims._ir.views import COUNTER, View
from syclprims._runtime.backend import LARGE_BUFFER_BYTES
from syclprims._tracing.buffers import Storage
from syclprims._tracing.steps import read_row
from syclprims._tracing.tape import Sealed, StepCall


class Listing(NamedTuple):
    """A batch, and how it lies on its tape.

    Attributes:
        origins: For each buffer, its storage and the bytes from that one's element 0 to its own.
        latest: For the number of a new storage, the buffer that it last had.
        rows: For each statement, the rows that it comes from.
        scalars: The tape's slot of each scalar, or else its value. None if they are the tape's.
    """

    batch: Batch
    origins: tuple[tuple[int, int], ...]
    latest: dict[int, int]
    rows: list[range]
    scalars: tuple[int | bytes, ...] | None = None

    def with_liveness(self, by_buffer: Mapping[int, Liveness]) -> "Listing":
        buffers = list(self.batch.buffers)
        for number, liveness in by_buffer.items():
            buffers[number] = Buffer(buffers[number].layout, liveness)
        return self._replace(batch=self.batch._replace(buffers=tuple(buffers)))

    def rows_of(self, times: Iterable[int]) -> list[int]:
        return sorted({row for time in times for row in self.rows[time]})

    def rows_by_target(self) -> dict[int, int]:
        """The last to write each buffer."""
        pairs = zip(self.batch.statements, self.rows, strict=True)
        return {view.buffer: rows[-1] for statement, rows in pairs for view in statement.writes}

    def condensed(self, caps: DeviceCaps) -> "Listing":
        batch, olds, scalars, spans = condensed(self.batch, caps)
        origins = tuple([(self.origins[old][0], shift) for old, shift in olds])
        numbers = {old: new for new, (old, _) in enumerate(olds)}
        latest = {k: numbers[old] for k, old in self.latest.items() if old in numbers}
        rows = [range(self.rows[span[0]].start, self.rows[span[-1]].stop) for span in spans]
        return Listing(batch, origins, latest, rows, scalars)


def signature(storage: Storage) -> tuple[Any, int, bool] | None:
    """All that a listing has of an old array's storage."""
    if storage.memory is None:
        return None
    return storage.dtype, storage.alignment, storage.nbytes >= LARGE_BUFFER_BYTES


def calls_of(sealed: Sealed) -> list[StepCall]:
    return [StepCall(*read_row(sealed.steps, row)) for row in sealed.rows]


def listed(
    calls: list[StepCall], storages: list[Storage], carried: int = 0, may_park: bool = False
) -> Listing:
    """Every new buffer is taken to be dead."""
    buffers: list[Buffer] = []
    origins: list[tuple[int, int]] = []
    latest: dict[int, int] = {}
    statements: list[AnyStatement] = []
    rows: list[range] = []
    # For each address of the row at hand: its buffer, its offset in bytes, and its alignment.
    places: list[tuple[int, int, int]] = []

    def add(storage: int, like: View, liveness: Liveness, is_large: bool = False) -> int:
        buffers.append(Buffer(View(len(buffers), *like[1:]), liveness, is_large))
        origins.append((storage, 0))
        return len(buffers) - 1

    def placed(view: View) -> View:
        address, dtype, shape, strides, offset, _ = view
        if address == COUNTER:
            return view
        buffer, start, alignment = places[address]
        return View(buffer, dtype, shape, strides, offset + start // dtype.itemsize, alignment)

    def slot_at(address: int) -> int:
        return places[address][1] // SCALAR_BYTES

    current = {SCALARS: SCALARS}
    for number, storage in enumerate(storages):
        if found := signature(storage):
            dtype, alignment, is_large = found
            layout = View(0, dtype, (), (), 0, alignment)
            current[number] = add(number, layout, Liveness.EXTERNAL, is_large)
    for row, (step, addresses) in enumerate(calls):
        if step.made:
            number = addresses[0]
            current[number] = latest[number] = add(number, step.made, Liveness.DEAD)
        pairs = zip(addresses[::2], addresses[1::2], strict=True)
        places[:] = [(current[k], at, storages[k].alignment) for k, at in pairs]
        for whole in step.temporaries:
            places.append((add(addresses[0], whole, Liveness.DEAD), 0, whole.alignment))
        statements += [each.with_views(placed).with_slots(slot_at) for each in step.statements]
        rows += [range(row, row + 1)] * len(step.statements)
    batch = Batch(tuple(statements), tuple(buffers), carried, may_park)
    return Listing(batch, tuple(origins), latest, rows)
