"""Which memory a kernel's atomics may act on.

dpctl's `has_aspect_usm_atomic_*` can't say. They ask about atomics that the host and the device do
at the same time, and are false on all of Intel's GPUs. So the driver itself is asked.
"""

from syclprims._errors import DeviceError
from syclprims._runtime.backend import Arrays, Queue
from syclprims._runtime.compiler.opencl import has_host_atomics


def require_atomic_memory(queue: Queue, arrays: Arrays, name: str) -> None:
    """The array `name` is one of `arrays`, or a new result of them.

    Shared memory may lie on the host, so it has the same rule.
    """
    kind = queue.backend.memory_kind(arrays)
    if kind != "device" and not has_host_atomics(queue.facts.name):
        raise DeviceError(
            f"the kernel uses atomics, and {name} is in {kind} memory, where {queue.facts.name} "
            'does not promise them; pass an array with usm_type="device" for it'
        )
