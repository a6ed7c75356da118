"""What Intel's driver reports for each family of GPU. tests/intel_stack holds these to it."""

from syclprims._ir.bytecode import GPU_STEPS
from syclprims._ir.specs import DeviceCaps


def _gpu(eus, items_per_eu, group, local_kb, sub_groups, fp64):
    return DeviceCaps(
        True,
        group,
        local_kb << 10,
        eus,
        sub_groups,
        True,
        fp64,
        items_per_unit=items_per_eu,
        atomic64=True,
        interpreted_steps=GPU_STEPS,
    )


INTEL_GPUS = {
    "tgllp": _gpu(96, 112, 512, 64, (8, 16, 32), fp64=False),  # Iris Xe
    "dg2": _gpu(512, 128, 1024, 64, (8, 16, 32), fp64=False),  # Arc A
    "pvc": _gpu(512, 256, 1024, 128, (16, 32), fp64=True),  # Max
    "mtl": _gpu(128, 128, 1024, 64, (8, 16, 32), fp64=True),  # Meteor Lake
    "lnl": _gpu(64, 256, 1024, 128, (16, 32), fp64=True),  # Lunar Lake
    "bmg": _gpu(160, 256, 1024, 128, (16, 32), fp64=True),  # Arc B
    "ptl": _gpu(96, 320, 1024, 128, (16, 32), fp64=True),  # Panther Lake
}
