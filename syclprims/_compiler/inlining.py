"""Gives each stored statement a body, and settles which statements are stored.

Recomputing a statement moves its reads later, and onto other loops. Where that can't be done, or
where a write would come first, the statement is stored after all.
"""

from operator import methodcaller

from syclprims._compiler.bodies import Body, ExternBody, Gathered, fits_a_kernel, has_whole_source
from syclprims._compiler.dataflow import Dataflow
from syclprims._compiler.expansion import Expansion
from syclprims._ir.statements import Extern, Kind, Statement

_MOST_SPLITS = 6


def bodies_of(flow: Dataflow, stored: set[int]) -> list[Body | ExternBody]:
    """In order. `stored` is the cost model's choice, and grows."""
    expansions: dict[int, Expansion] = {}
    while True:
        bodies: dict[int, Body | ExternBody] = {}
        waiting, more = sorted(flow.results), set[int]()
        while waiting:
            if (time := waiting.pop()) in bodies:
                continue
            if isinstance(statement := flow.statements[time], Extern):
                needs = [x for view in statement.reads for x in flow.writers(view, time)]
                bodies[time] = ExternBody(time, statement, frozenset(needs))
            else:
                if time not in expansions or not stored.isdisjoint(expansions[time].inlined):
                    expansions[time] = _expanded(flow, stored, time, statement)
                bodies[time] = expansions[time].body
            stored |= bodies[time].needs
            waiting += sorted(bodies[time].needs)

        used = [expansions[time] for time in bodies if time in expansions]
        if all(stored.isdisjoint(each.inlined) for each in used):
            more = {time for each in used for time in each.too_late(flow, set(bodies))}
            if not more:
                return [bodies[time] for time in sorted(bodies)]
        # Storing one may settle others, as when two stencils read one copy.
        stored |= set(filter(flow.is_copy, more)) or more


def _expanded(flow: Dataflow, stored: set[int], time: int, statement: Statement) -> Expansion:
    """It splits the loops and adds to `stored` until the body suits a kernel."""
    splits_left = _MOST_SPLITS * (statement.op.kind not in (Kind.PIECES, Kind.POOL))
    while True:
        expansion = Expansion(statement, flow, stored, time)
        inlined = sorted(expansion.inlined)
        if expansion.split and splits_left:
            statement = statement.with_views(methodcaller("split", *expansion.split))
            splits_left -= 1
        elif inlined and not fits_a_kernel(expansion.body.nodes, statement.target.ndim):
            stored.add(inlined[len(inlined) // 2])
        elif inlined and _lacks_a_source(expansion.body):
            first = flow.producer(statement.reads[0], time)
            if first is None or first not in inlined:
                return expansion
            stored.add(first)
        else:
            return expansion


def _lacks_a_source(body: Body) -> bool:
    if body.kind is Kind.POOL:  # its kernels read one table
        return sum([type(node) is Gathered for node in body.nodes]) != 1
    return body.kind >= Kind.SCAN and not has_whole_source(body.value)
