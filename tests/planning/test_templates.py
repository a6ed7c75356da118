"""An eager call of a new shape gets its plan from a template, and it is the plan all the same."""

import dataclasses
import random
from unittest import mock

import pytest
from strided_arrays import Allocation, StridedArray
from support.planning import CPU, GPU, AbsentDevice

from syclprims._dispatch import templates
from syclprims._dispatch.calls import Planner
from syclprims._ir.views import View
from syclprims._runtime.backend import BuiltKernel
from syclprims._tools.bench import draws

DRAWS, SIZES = 6, 12


class BuildingDevice(AbsentDevice):
    """A program stands for its own kernel."""

    by_value = staticmethod(bytes)

    @property
    def target(self):
        return self

    def build(self, program, large_buffers):
        return BuiltKernel(program, self.caps.max_group_size, 0)


def planner_of(workload, device):
    views = [View.contiguous(0, x.dtype, x.shape) for x in workload.inputs()]
    arrays = [StridedArray.over(Allocation(device, None, x.nbytes), x) for x in views]
    call = workload.ours(workload.viewed(arrays))
    described = call.operation._describe(*call.args, **call.kwargs)
    return Planner(described, [*described.inputs, *described.outs])


# A device with one compute unit is filled by small arrays, and so takes the paths of large ones.
@pytest.mark.parametrize(
    "caps", [CPU, dataclasses.replace(GPU, compute_units=1)], ids=["cpu", "gpu"]
)
@pytest.mark.parametrize("family", [name for name in draws.FAMILIES if name != "segments"])
def test_a_template_gives_what_planning_gives(family, caps, monkeypatch):
    monkeypatch.setattr(templates, "_FIRST_PATIENCE", 0)
    device, dice, recalled = BuildingDevice(caps), random.Random(family), 0
    for workload in draws.drawn([family], DRAWS, 0, 2e5, caps):
        for _ in range(SIZES):
            planner = planner_of(workload.scaled(2 ** dice.uniform(0, 2)), device)
            with mock.patch.object(Planner, "select", wraps=planner.select) as select:
                found = planner.recall()
            recalled += not select.called
            assert found.built == planner.build().built, workload
    assert recalled
