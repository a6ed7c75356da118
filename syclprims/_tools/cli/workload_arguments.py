"""The arguments that name workloads, which `bench` and `tune` both take."""

import argparse

from syclprims._tools.bench import workloads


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
