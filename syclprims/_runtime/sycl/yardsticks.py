"""Work written by hand against dpctl, which the benchmark measures ours against."""

import ctypes
from collections import deque
from collections.abc import Callable

import dpctl
import dpnp
from dpctl.utils import SequentialOrderManager

from syclprims._runtime.backend import BuiltKernel
from syclprims._runtime.sycl.launches import MAX_IN_FLIGHT


def driver_copy(target: dpnp.ndarray, source: dpnp.ndarray) -> None:
    """The driver's own copy between two whole arrays. It waits."""
    source.sycl_queue.memcpy(*(x.get_array().usm_data for x in (target, source)), source.nbytes)


def bare_saxpy(kernel: BuiltKernel) -> Callable[[dpnp.ndarray, dpnp.ndarray, float], None]:
    """The least launch that is correct: ordered with dpnp, with the arrays kept until it ends.

    It checks nothing and knows no views. It keeps arrays in a list, which costs a fraction of
    dpctl's own `_submit_keep_args_alive`. Wait for the queue before dropping it.
    """
    in_flight: deque[tuple[dpctl.SyclEvent, object]] = deque()
    handle = kernel.handle

    def launch(x: dpnp.ndarray, y: dpnp.ndarray, a: float) -> None:
        queue = x.sycl_queue
        order = SequentialOrderManager[queue]
        arguments = [x.get_array().usm_data, y.get_array().usm_data, ctypes.c_float(a)]
        event = queue.submit_async(handle, arguments, [x.size], None, order.submitted_events)
        order.add_event_pair(event, event)
        in_flight.append((event, arguments))
        if len(in_flight) > MAX_IN_FLIGHT:
            in_flight[MAX_IN_FLIGHT // 2][0].wait()
            for _ in range(MAX_IN_FLIGHT // 2):
                in_flight.popleft()

    return launch
