"""Each workload as a job, planned as the public function would but without dpnp."""

from opencl_host import DeviceArray

from syclprims._bench.workloads import Workload
from syclprims._core.problems import Job
from syclprims._core.specs import DeviceCaps
from syclprims._problems import bags, contract, copies, gathers


def job_of(
    caps: DeviceCaps, workload: Workload, arrays: list[DeviceArray]
) -> tuple[Job, list[DeviceArray | None], bytes]:
    """The job, the array or None for each of its inputs and outputs, and its scalars."""
    specs, name = [array.spec for array in arrays], workload.operation
    match name:
        case "gather" | "gather_elements":
            job = getattr(gathers, f"{name}_job")(caps, *specs, None, workload.indexed_axis)
        case "bag":
            return bags.bag_job(caps, *specs, None, None, None), [*arrays, None, None, None], b""
        case "tile" | "broadcast" | "permute":
            job = getattr(copies, f"{name}_job")(caps, *specs, None, workload.argument)
        case _:
            job = contract.contract_job(caps, *specs, None, name, workload.axis)
    return job, [*arrays, None], b""
