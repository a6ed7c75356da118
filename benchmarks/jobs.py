"""Each workload as a job, planned as the public function would but without dpnp."""

from opencl_host import DeviceArray

from syclprims._bench.peers import SAXPY_FACTOR
from syclprims._bench.workloads import SNIPPETS, Workload
from syclprims._core.problems import Job
from syclprims._core.specs import ArraySpec, DeviceCaps
from syclprims._problems import bags, contract, copies, gathers
from syclprims._problems.fused_map import Elementwise
from syclprims._problems.fused_reduce import Reducing


def _with_new_axis(spec: ArraySpec, axis: int) -> ArraySpec:
    shape, strides = (
        (*k[:axis], new, *k[axis:]) for k, new in ((spec.shape, 1), (spec.strides, 0))
    )
    return ArraySpec(spec.dtype, shape, strides)


def job_of(
    caps: DeviceCaps, workload: Workload, arrays: list[DeviceArray]
) -> tuple[Job, list[DeviceArray | None], bytes]:
    """The job, the array or None for each of its inputs and outputs, and its scalars."""
    specs, name, scalars = [array.spec for array in arrays], workload.operation, b""
    match name:
        case "gather" | "gather_elements":
            job = getattr(gathers, f"{name}_job")(caps, *specs, None, workload.indexed_axis)
        case "bag":
            return bags.bag_job(caps, *specs, None, None, None), [*arrays, None, None, None], b""
        case "tile" | "broadcast" | "permute":
            job = getattr(copies, f"{name}_job")(caps, *specs, None, workload.argument)
        case "saxpy":
            job, scalars = Elementwise(*SNIPPETS[name]).job(caps, SAXPY_FACTOR, *specs)
        case "distances":
            pairs = _with_new_axis(specs[0], 1), _with_new_axis(specs[1], 0)
            job, scalars = Reducing(*SNIPPETS[name]).job(caps, *pairs, axis=(-1,))
        case "fused_sum":
            job, scalars = Reducing(*SNIPPETS[name]).job(caps, *specs, axis=workload.axis)
        case _:
            job = contract.contract_job(caps, *specs, None, name, workload.axis)
    return job, [*arrays, None], scalars
