"""Reads one element on the host, as `float(x)` and `if x:` do, with one launch and one wait.

dpnp would queue a copy too, and wait three times. A CPU's memory is the host's, so it needs none.
"""

from collections.abc import Callable
from typing import Any

from syclprims._runtime.sycl.places import place_of
from syclprims._tracing.hazards import settle
from syclprims._tracing.state import thread, unhooked

KINDS = {"bool": "biufc", "complex": "biufc", "float": "biuf", "int": "biuf", "index": "iu"}
"""Of the dtypes that each conversion takes with no error or warning."""


def conversion(name: str, hooked: Callable[..., Any]) -> Callable[..., Any]:
    """`name` is "item", or one of KINDS."""
    kinds, special = KINDS.get(name, "biufc"), name if name == "item" else f"__{name}__"

    def method(x: Any, /, *position: Any) -> Any:
        if thread.recorder is None or position or x.shape != () or x.dtype.kind not in kinds:
            return hooked(x, *position)
        element = unhooked(_element_of, x, name == "index")
        return hooked(x) if element is None else getattr(element, special)()

    return method


def _element_of(array: Any, is_index: bool) -> Any:
    """A 0-d NumPy array, or None on a GPU.

    The wait launches all that is recorded, as the program may go on to use raw memory. That for an
    index, as in `x[rows[i]]`, doesn't, unless the host can view some of the tape's arrays.
    """
    data, _ = settle(array, may_write=False)
    queue, tape = place_of(data).queue, thread.recorder and thread.recorder.tape
    if queue.caps.is_gpu:
        return None
    is_hidden = tape and tape.only_place and tape.only_place.kind == "device"
    return queue.element(data, is_announced=not (is_index and is_hidden))
