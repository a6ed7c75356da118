"""A launch written by hand against dpctl: the yardstick for what `Kernel`'s checks cost."""

import ctypes
from collections import deque
from collections.abc import Callable

import dpctl
import dpnp
from dpctl.utils import SequentialOrderManager

from syclprims._runtime.launches import MAX_IN_FLIGHT
from syclprims._runtime.programs import SyclKernel


def bare_saxpy(kernel: SyclKernel) -> Callable[[dpnp.ndarray, dpnp.ndarray, float], None]:
    """The least that is correct: ordered with dpnp, and the arrays kept until the kernel ends.

    It checks nothing and knows no views. It keeps arrays in a list, which costs a fraction
    of dpctl's own `_submit_keep_args_alive`. Wait for the queue before dropping it.
    """
    in_flight: deque[tuple[dpctl.SyclEvent, object]] = deque()

    def launch(x: dpnp.ndarray, y: dpnp.ndarray, a: float) -> None:
        queue = x.sycl_queue
        order = SequentialOrderManager[queue]
        arguments = [x.get_array().usm_data, y.get_array().usm_data, ctypes.c_float(a)]
        event = queue.submit_async(kernel, arguments, [x.size], None, order.submitted_events)
        order.add_event_pair(event, event)
        in_flight.append((event, arguments))
        if len(in_flight) > MAX_IN_FLIGHT:
            in_flight[MAX_IN_FLIGHT // 2][0].wait()
            for _ in range(MAX_IN_FLIGHT // 2):
                in_flight.popleft()

    return launch
