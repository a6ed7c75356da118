"""From a batch of statements to the kernels that compute it."""

from typing import NamedTuple

from syclprims._compiler import rewrites
from syclprims._compiler.batch import Batch, Buffer
from syclprims._compiler.costs import choose_stored
from syclprims._compiler.dataflow import Dataflow
from syclprims._compiler.deferral import Deferred, carry, park
from syclprims._compiler.grouping import Grouping
from syclprims._compiler.inlining import bodies_of
from syclprims._compiler.lowering import lowered
from syclprims._compiler.packing import with_inputs_packed
from syclprims._compiler.pairing import with_products_paired
from syclprims._compiler.row_groups import with_rows_joined
from syclprims._ir.problems import Problem
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import Extern


class Partition(NamedTuple):
    """`buffers` are the batch's, and then any temporaries. Only those that aren't dead are kept."""

    kernels: list[Problem | Extern]
    buffers: list[Buffer]
    carried: Deferred
    parked: Deferred


def partition(batch: Batch, caps: DeviceCaps) -> Partition:
    buffers = list(batch.buffers)
    carried = {view.buffer for each in batch.statements[: batch.carried] for view in each.writes}
    statements = list(rewrites.without_unit_axes(batch.statements))
    statements = list(rewrites.with_snapshots(statements, buffers))
    deferred = carry(statements, buffers, carried)
    parked = park(statements, buffers, carried) if batch.may_park else Deferred()
    statements = list(rewrites.without_unit_axes(rewrites.with_short_axes_unrolled(statements)))
    flow = Dataflow(rewrites.with_pieces_joined(statements, buffers), buffers)
    bodies = with_products_paired(bodies_of(flow, choose_stored(flow, caps)), caps)
    grouping = Grouping(bodies, flow.results, caps)
    kernels: list[Problem | Extern] = []
    for each in with_rows_joined(grouping, caps):
        if isinstance(each, Problem):
            kernels.append(each)
        elif each.extern:
            is_own = isinstance(each.extern.executable, Problem)
            kernels.append(each.extern.executable if is_own else each.extern)
        else:
            kernels += with_inputs_packed(lowered(grouping.nodes_of(each), caps), buffers)
    return Partition(kernels, buffers, deferred, parked)
