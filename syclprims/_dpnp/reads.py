"""Reads one element on the host, as `float(x)` and `if x:` do, with one launch and one wait.

dpnp would queue a copy too, and wait three times. A CPU's memory is the host's, so it needs none.
"""

from collections.abc import Callable
from typing import Any

from syclprims._runtime.monitors import Activity, probed
from syclprims._runtime.sycl.places import place_of
from syclprims._tracing.hazards import settle, viewing
from syclprims._tracing.state import thread, unhooked
from syclprims._tracing.watches import READS_A_VALUE

KINDS = {"bool": "biufc", "complex": "biufc", "float": "biuf", "int": "biuf", "index": "iu"}
"""Of the dtypes that each conversion takes with no error or warning."""


def conversion(name: str, hooked: Callable[..., Any]) -> Callable[..., Any]:
    """`name` is "item", or one of KINDS."""
    kinds, special = KINDS.get(name, "biufc"), name if name == "item" else f"__{name}__"

    def method(x: Any, /, *position: Any) -> Any:
        if thread.recorder is None or position or x.shape != () or x.dtype.kind not in kinds:
            return hooked(x, *position)
        return _converted(x, special, hooked)

    return method


@probed(Activity.HOST_READ)
def _converted(array: Any, special: str, hooked: Callable[..., Any]) -> Any:
    element = unhooked(_element_of, array, special == "__index__")
    return hooked(array) if element is None else getattr(element, special)()


def _element_of(array: Any, is_index: bool) -> Any:
    """A 0-d NumPy array, or None on a GPU.

    The wait launches all that is recorded, as the program may go on to use raw memory. That for an
    index, as in `x[rows[i]]`, doesn't, unless the host can view some of the tape's arrays.
    """
    recorder = thread.recorder
    assert recorder
    data, _ = viewing(settle, array, False)
    queue, tape = place_of(data).queue, recorder.tape
    if queue.caps.is_gpu or not is_index:
        recorder.doubt(READS_A_VALUE)
    if queue.caps.is_gpu:
        return None
    is_hidden = tape and tape.only_place and tape.only_place.kind == "device"
    element = queue.element(data, is_announced=not (is_index and is_hidden))
    for watch in recorder.watches:
        watch.after_index(data, element.tobytes())
    return element
