"""A launch written by hand against dpctl: the yardstick for what `Kernel`'s checks cost."""

import ctypes
from collections.abc import Callable

import dpnp
from dpctl.utils import SequentialOrderManager

from syclprims._runtime.programs import SyclKernel


def bare_saxpy(kernel: SyclKernel) -> Callable[[dpnp.ndarray, dpnp.ndarray, float], None]:
    """Ordered with dpnp, and nothing more: no checks, no views, and the caller keeps x and y."""

    def launch(x: dpnp.ndarray, y: dpnp.ndarray, a: float) -> None:
        queue = x.sycl_queue
        order = SequentialOrderManager[queue]
        arguments = [x.get_array().usm_data, y.get_array().usm_data, ctypes.c_float(a)]
        event = queue.submit_async(kernel, arguments, [x.size], None, order.submitted_events)
        order.add_event_pair(event, event)

    return launch
