"""`memory_stats` and `empty_cache`: a view of the memory pool, and a way to empty it."""

from dataclasses import dataclass, field

from syclprims._runtime.backend import SyclQueue


@dataclass(frozen=True)
class MemoryStats:
    """The device memory that syclprims has allocated for one queue.

    Attributes:
        used_bytes: In results that are still alive, and in the buffers of unfinished kernels.
        cached_bytes: Idle, and kept for the next result of about the same size.
        peak_bytes: The most that `used_bytes` has been in this process.

    Examples:
        >>> sp.empty_cache()
        >>> sp.memory_stats().cached_bytes
        0
    """

    __module__ = "syclprims"

    used_bytes: int
    cached_bytes: int
    peak_bytes: int = field(default=0, compare=False)


def memory_stats(queue: SyclQueue | None = None) -> MemoryStats:
    """How much device memory syclprims holds. Arrays that dpnp made are not counted.

    Args:
        queue: A `dpctl.SyclQueue`, such as `x.sycl_queue`. By default it is dpnp's default queue.

    Examples:
        >>> y = sp.tile(dpnp.ones(1024, dtype="float32"), 256)
        >>> sp.memory_stats(y.sycl_queue).used_bytes >= y.nbytes
        True
    """
    from syclprims._runtime.sycl.backend import pool_usage  # it imports dpnp

    return MemoryStats(*pool_usage(queue))


def empty_cache() -> None:
    """Waits for syclprims' kernels on every queue, and gives all idle memory back to the driver.

    That happens anyway about a second after a result is dropped. Use this when dpnp or another
    library needs the memory sooner.

    Examples:
        >>> y = sp.tile(dpnp.ones(1024, dtype="float32"), 256)
        >>> del y
        >>> sp.empty_cache()
        >>> sp.memory_stats().cached_bytes
        0
    """
    from syclprims._runtime.sycl.memory import empty_pools  # it imports dpctl

    empty_pools()
