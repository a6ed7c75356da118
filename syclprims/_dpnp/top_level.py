"""Fuses code that is in no function: a script, or a notebook's cell."""

from collections.abc import Iterator
from contextlib import contextmanager

from syclprims._dpnp.calls import start_recording, stop_recording
from syclprims._dpnp.fuse import is_switched_off
from syclprims._runtime.sycl import startup
from syclprims._tracing.hazards import launch_results
from syclprims._tracing.recorder import Recorder
from syclprims._tracing.state import thread


@contextmanager
def fusing(*, keeps_results: bool) -> Iterator[None]:
    """Every array that the code has named outlives it, so its large intermediates stay put off.

    Args:
        keeps_results: Whether later code is likely to use its results. If not, those that can be
            put off are too.
    """
    if thread.recorder or is_switched_off():
        yield
        return
    recorder, is_interrupted = Recorder(), False
    recorder.is_top_level = True
    try:
        start_recording(recorder)
        yield
        if keeps_results:
            launch_results(recorder, None)
    except KeyboardInterrupt:
        is_interrupted = True
        raise
    finally:
        stop_recording()
        recorder.abandon(is_interrupted or startup.is_forked)
