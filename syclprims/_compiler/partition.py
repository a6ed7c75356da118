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
    """`buffers` are the batch's, and then any temporaries. Only those that aren't dead are kept.

    Attributes:
        origins: For each kernel, the times of the batch's statements that went into it.
    """

    kernels: list[Problem | Extern]
    origins: list[frozenset[int]]
    buffers: list[Buffer]
    carried: Deferred
    parked: Deferred


def partition(batch: Batch, caps: DeviceCaps) -> Partition:
    buffers = list(batch.buffers)
    carried = {view.buffer for each in batch.statements[: batch.carried] for view in each.writes}
    statements = rewrites.without_unit_axes(batch.statements)
    times: list[int | None] = [*range(len(statements))]

    def replace(replacements: rewrites.Replacements) -> None:
        found = [(x, time) for some, time in zip(replacements, times, strict=True) for x in some]
        statements[:], times[:] = [x for x, _ in found], [time for _, time in found]

    replace(rewrites.with_snapshots(statements, buffers))
    deferred = carry(statements, buffers, carried)
    parked = park(statements, buffers, carried) if batch.may_park else Deferred()
    times += [None] * (len(statements) - len(times))  # the copies that those two read
    replace(map(rewrites.without_unit_axes, rewrites.with_short_axes_unrolled(statements)))
    replace(rewrites.with_pieces_joined(statements, buffers))
    flow = Dataflow(statements, buffers)
    bodies = with_products_paired(bodies_of(flow, choose_stored(flow, caps)), caps)
    grouping = Grouping(bodies, flow.results, caps)
    kernels: list[Problem | Extern] = []
    origins: list[frozenset[int]] = []
    for group, problem in with_rows_joined(grouping, caps):
        if problem:
            kernels.append(problem)
        elif extern := group.extern:
            kernels.append(extern.executable if isinstance(extern.executable, Problem) else extern)
        else:
            kernels += with_inputs_packed(lowered(grouping.nodes_of(group), caps), buffers)
        own = frozenset([old for time in group.times if (old := times[time]) is not None])
        origins += [own] * (len(kernels) - len(origins))
    return Partition(kernels, origins, buffers, deferred, parked)
