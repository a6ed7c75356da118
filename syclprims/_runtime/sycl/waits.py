"""Announces each way to an array's memory that doesn't go through a `dpnp.ndarray`.

A usm_ndarray, a host view or a DLPack view sees dpnp's work only if it is ordered after that work:
by a wait, by a barrier, by dpctl's order manager, or by a later command on an in-order queue.
"""

import functools
from collections.abc import Callable
from typing import Any

from dpctl import SyclQueue
from dpnp.tensor import usm_ndarray

from syclprims._runtime.monitors import Activity, probed
from syclprims._runtime.sycl.private import MEMORY_CLASS, ORDER_MANAGER_CLASS, set_on_builtin_class

_ORDERING_MEMBERS = {
    SyclQueue: ("wait", "submit_barrier", "submit", "submit_async", "memcpy", "memcpy_async"),
    MEMORY_CLASS: ("copy_to_host", "copy_from_host", "copy_from_device", "memset", "tobytes"),
    ORDER_MANAGER_CLASS: ("wait", "submitted_events", "host_task_events"),
}

wait_unannounced: Any = SyclQueue.wait
submit_unannounced: Any = SyclQueue.submit_async

before_ordering: list[Callable[[bool], None]] = []
"""Each is called before anything is ordered after the queued work, with whether it is a wait."""
before_wait: list[Callable[[SyclQueue], None]] = []
"""Each is called after those, with a queue that is about to be waited for."""
before_raw_use: list[Callable[[Any], None]] = []
"""Each is called with a usm_ndarray that one of our operations or kernels is about to use."""


def announced(array: Any) -> Any:
    for listener in before_raw_use:
        listener(array)
    return array


def _announcing(original: Any) -> Any:
    is_wait = original.__name__ == "wait"

    @functools.wraps(original)
    def member(*args: Any, **kwargs: Any) -> Any:
        if is_wait:
            return _wait(original, *args, **kwargs)
        for listener in before_ordering:
            listener(False)
        return original(*args, **kwargs)

    return member


@probed(Activity.WAIT)
def _wait(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    for listener in before_ordering:
        listener(True)
    for waiting in before_wait if original is wait_unannounced else ():
        waiting(args[0])
    return original(*args, **kwargs)


def _exporting(original: Any) -> Any:
    """dpnp copies for DLPack without waiting, and so would miss a kernel that was just queued."""

    @functools.wraps(original)
    def member(array: usm_ndarray, **options: Any) -> Any:
        if (copy := options.get("copy")) is not None and copy is not False:
            array.sycl_queue.wait()
        return original(array, **options)

    return member


def _reshaping(original: Any) -> property:
    """What has been recorded of an array was for its old shape."""

    def assign(array: usm_ndarray, shape: Any) -> None:
        original.__set__(announced(array), shape)

    return property(original.__get__, assign, doc=original.__doc__)


set_on_builtin_class(usm_ndarray, "shape", _reshaping(vars(usm_ndarray)["shape"]))
set_on_builtin_class(usm_ndarray, "__dlpack__", _exporting(usm_ndarray.__dlpack__))
for _class, _names in _ORDERING_MEMBERS.items():
    for _name in _names:
        _member = vars(_class)[_name]
        if isinstance(_member, property):
            _member = _member.getter(_announcing(_member.fget))
        else:
            _member = _announcing(_member)
        set_on_builtin_class(_class, _name, _member)
