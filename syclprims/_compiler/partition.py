"""From a batch of statements to the kernels that compute it."""

from typing import NamedTuple

from syclprims._compiler import rewrites
from syclprims._compiler.costs import choose_stored
from syclprims._compiler.dataflow import Dataflow
from syclprims._compiler.deferral import Deferred, defer
from syclprims._compiler.grouping import Group, groups_of, kernel_of, readers_of
from syclprims._compiler.inlining import bodies_of
from syclprims._compiler.lowering import Kernel, map_kernel, reduction_kernel
from syclprims._compiler.packing import with_inputs_packed
from syclprims._compiler.rows import with_rows_joined
from syclprims._compiler.statements import Batch, Buffer
from syclprims._ir.specs import DeviceCaps


class Partition(NamedTuple):
    """`buffers` are the batch's, and then any temporaries. Only those that aren't dead are kept."""

    kernels: list[Kernel]
    buffers: list[Buffer]
    deferred: Deferred


def partition(batch: Batch, caps: DeviceCaps) -> Partition:
    buffers = list(batch.buffers)
    carried = {statement.target.buffer for statement in batch.statements[: batch.carried]}
    statements = list(rewrites.without_unit_axes(batch.statements))
    statements = list(rewrites.with_snapshots(statements, buffers))
    deferred = defer(statements, buffers, carried)
    statements = list(rewrites.without_unit_axes(rewrites.with_short_axes_unrolled(statements)))
    flow = Dataflow(rewrites.with_pieces_joined(statements, buffers), buffers)

    bodies = bodies_of(flow, choose_stored(flow, caps))
    readers = readers_of(bodies)
    groups = groups_of(bodies, flow.results, readers, caps)

    def lowered(group: Group) -> Kernel:
        instructions = kernel_of(group, flow.results, readers)
        if group.reductions:
            return reduction_kernel(instructions, group.loops, group.reductions[0], buffers, caps)
        return map_kernel(instructions, group.loops, buffers, caps)

    joined = with_rows_joined(groups, flow.results, readers, buffers, caps)
    kernels = [lowered(each) if isinstance(each, Group) else each for each in joined]
    kernels = [each for kernel in kernels for each in with_inputs_packed(kernel, buffers)]
    return Partition(kernels, buffers, deferred)
