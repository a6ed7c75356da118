"""A fused program's batches, which any backend can replay; and the check and table of programs."""

import statistics
from typing import Any, NamedTuple

import numpy as np

from syclprims._compiler.batch import Batch
from syclprims._compiler.condensing import condensed
from syclprims._dispatch.batches import built_batch
from syclprims._tools.bench.report import OURS, Measurement, Report, markdown_table

_EAGER = ("NumPy", "CuPy", "PyTorch")
# A comparison or an argmin may go either way where two values differ only by rounding.
_MOST_WRONG_SHARE = 1e-4


class Run(NamedTuple):
    """One batch. `given` and `kept` have the allocation of each buffer before and after it."""

    batch: Batch
    given: list[int | None]
    starts: list[int]
    scalars: list[bytes]
    kept: list[int | None]


class Recording(NamedTuple):
    """A program's batches. Its inputs are the first allocations.

    Each of `outputs` is an allocation, a shape, a typecode, strides and an offset.
    """

    runs: list[Run]
    outputs: list[tuple[Any, ...]]

    def replay(self, queue: Any, inputs: list[Any]) -> list[Any]:
        """Partitions and builds it for `queue`. The results stay on the device."""
        held: dict[Any, Any] = {k: queue.upload(values).memory for k, values in enumerate(inputs)}
        for whole, given, starts, scalars, kept in self.runs:
            batch, origins, slots, _ = condensed(whole, queue.caps)
            executable, (_, count, *_), _ = built_batch(batch, queue)
            memories = [held.get(given[old]) for old, _ in origins]
            memories += [None] * (count - len(origins))
            executable.allocate(queue, memories)
            executable.resume(
                queue,
                memories,
                [starts[old] + shift for old, shift in origins],
                [scalars[each] if isinstance(each, int) else each for each in slots],
                executable.start(),
            )
            places = zip(origins, memories, strict=False)
            held |= {kept[old]: memory for (old, _), memory in places if kept[old] is not None}
        return [queue.view(*layout, held[k], offset) for k, *layout, offset in self.outputs]


def results_of(returned: Any) -> tuple[Any, ...]:
    return tuple(returned) if isinstance(returned, tuple | list) else (returned,)


def require_close(name: str, results: list[Any], wanted: Any) -> None:
    for got, want in zip(results, results_of(wanted), strict=True):
        if got.dtype != want.dtype or got.shape != want.shape:
            raise SystemExit(f"{name} gave {got.dtype} {got.shape}, not {want.dtype} {want.shape}")
        scale = 1e-4 * float(np.abs(want).max(initial=0)) if want.dtype.kind in "fc" else 0
        allowed = 0 if want.dtype.kind == "f" and name != "mandelbrot" else _MOST_WRONG_SHARE
        wrong = np.count_nonzero(~np.isclose(got, want, rtol=1e-3 * bool(scale), atol=scale))
        if wrong > allowed * want.size:
            raise SystemExit(f"{name} gave a wrong result")


def program_table(report: Report) -> str:
    """Our speed-up over each peer. The eager ones count as one: the faster, for each program."""
    peers = list(report.rows[0].seconds)[1:]
    eager = [peer for peer in peers if peer in _EAGER]
    columns = {" or ".join(eager) if peer in eager else peer: peer for peer in peers}

    def speedup(row: Measurement, peer: str) -> float:
        return min(map(row.speedup, eager if peer in eager else [peer]))

    def line(name: str, launches: str, time: str, speedups: Any) -> list[str]:
        return [name, launches, time, *(f"{each:.{1 + (each < 3)}f}x" for each in speedups)]

    lines = [["Program", "Launches", "Time", *columns]]
    for row in report.rows:
        launches, time = str(len(row.kernel.split())), f"{row.seconds[OURS] * 1e3:.2f} ms"
        speedups = [speedup(row, peer) for peer in columns.values()]
        lines.append(line(f"{row.workload} {row.family}", launches, time, speedups))
    by_peer = [[speedup(row, peer) for row in report.rows] for peer in columns.values()]
    lines.append(line("**Geometric mean**", "", "", map(statistics.geometric_mean, by_peer)))
    lines.append(line("**Worst**", "", "", map(min, by_peer)))
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    return f"{report.device}; {versions}\n\n{markdown_table(lines[0], lines[1:])}"
