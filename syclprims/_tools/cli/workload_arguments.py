"""The arguments that name workloads, which `bench` and `tune` both take."""

import argparse

from syclprims._ir.specs import DeviceCaps
from syclprims._tools.bench import draws, workloads
from syclprims._tools.bench.workload import Workload


def add_workloads(parser: argparse.ArgumentParser, *more_families: str) -> None:
    families = ", ".join((*workloads.FAMILIES, *more_families))
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = f"A workload, in quotes, is {workloads.NOTATION}"
    parser.add_argument(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        help=f"a workload, or a family: {families} (default: all)",
    )


def _positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def add_draws(parser: argparse.ArgumentParser, megabytes: int) -> None:
    parser.add_argument(
        "--random",
        type=_positive,
        metavar="N",
        help=f"draw N workloads of each family named: {', '.join(draws.FAMILIES)} (default: all)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="S", help="of the draws (default: 0)"
    )
    parser.add_argument(
        "--size",
        type=_positive,
        default=megabytes,
        metavar="MB",
        help=f"the megabytes that each draw reads and writes (default: {megabytes})",
    )


def drawn(arguments: argparse.Namespace, caps: DeviceCaps) -> tuple[list[Workload], str]:
    """The workloads that --random asks for, and a line that says how they were drawn."""
    count, seed, megabytes = arguments.random, arguments.seed, arguments.size
    chosen = list(draws.drawn(arguments.workloads, count, seed, megabytes * 1e6, caps))
    return chosen, f"{count} draws of each family, with seed {seed}, moving about {megabytes} MB"
