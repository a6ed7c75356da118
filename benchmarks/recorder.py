"""Records a fused function's batches, so that a backend without dpnp can run them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from recordings import Recording, Run, results_of

from syclprims._dpnp.calls import run_recorded
from syclprims._runtime.backend import BuiltKernel
from syclprims._runtime.sycl import queues
from syclprims._runtime.sycl.backend import BACKEND, DpctlQueue, queue_for
from syclprims._runtime.sycl.places import byte_range
from syclprims._tracing.placeholders import current_data
from syclprims._tracing.recorder import STRICT, Recorder
from syclprims._tracing.runs import CompiledRun


class IdleQueue(DpctlQueue):
    """It allocates, but builds and launches nothing. It has a target, and so plans, of its own.

    It interprets nothing, so that each batch is listed. A replay decides that for its own device.
    """

    def __init__(self, sycl_queue: Any) -> None:
        super().__init__(sycl_queue)
        self.caps = replace(self.caps, interpreted_steps=0)
        self.target = replace(self.target, caps=self.caps)

    def build(self, program: Any, large_buffers: bool = False) -> BuiltKernel:
        return BuiltKernel(None, 2**31, 0)

    def build_ahead(self, programs: Any) -> None:
        pass

    def submit(self, *launch: Any) -> None:
        next(iter(launch[4]))  # its ticket


class _Exporter:
    """An observer. It numbers each allocation, and holds it so that its address is its own."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self._allocations: dict[range, tuple[int, Any]] = {}

    def number(self, memory: Any) -> int | None:
        if memory is None:
            return None
        return self._allocations.setdefault(byte_range(memory), (len(self._allocations), memory))[0]

    def after_batch(self, run: Any) -> None:
        if not isinstance(run, CompiledRun):  # it is empty
            return
        given, kept = ([*map(self.number, each)] for each in (run.given, run.kept))
        self.runs.append(Run(run.batch, given, run.starts, run.scalars, kept))

    def before_use(self, data: Any, may_write: bool = False) -> None:
        self.number(BACKEND.memory_of(data))

    after_creation = before_use


def recorded(function: Callable[..., Any], arrays: list[Any]) -> Recording:
    """It builds and launches nothing, so `function` must fuse whole and not look at its data."""
    exporter = _Exporter()
    recorder = Recorder(STRICT, observer=exporter)
    for array in arrays:
        exporter.before_use(current_data(array))
    real = queue_for(arrays[0].sycl_queue)
    try:
        queues.active[real.sycl_queue] = IdleQueue(real.sycl_queue)
        results = results_of(run_recorded(recorder, function, arrays, {}))
    finally:
        queues.active[real.sycl_queue] = real
    outputs = [
        (
            exporter.number(BACKEND.memory_of(data)),
            *(data.shape, data.dtype.char, data.strides),
            BACKEND.offset_of(data) // data.itemsize,
        )
        for data in map(current_data, results)
    ]
    return Recording(exporter.runs, outputs)
