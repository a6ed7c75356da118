"""Parses the command line, runs a subcommand, and turns its errors into messages."""

import argparse
import signal
import sys
import warnings
from collections.abc import Sequence

from tqdm import tqdm

from syclprims import BuildError, DeviceError, __version__
from syclprims._tools.cli import bench, demo, devices, tune

# Each imports dpnp only in its `run`, so that --help is quick and needs no device.
_SUBCOMMANDS = {"demo": demo, "devices": devices, "bench": bench, "tune": tune}
# What the library raises for bad input, a wrong result, a full device or a bad installation.
_REPORTED = (
    *(BuildError, DeviceError, ImportError, MemoryError, OSError),
    *(ArithmeticError, IndexError, TypeError, ValueError),
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="syclprims", description="Fast gather, tile, broadcast and contract for dpnp arrays."
    )
    parser.add_argument("--version", action="version", version=f"syclprims {__version__}")
    _add_device(parser, default=None)
    subparsers = parser.add_subparsers(title="commands", dest="command", required=True)
    for name, module in _SUBCOMMANDS.items():
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        _add_device(subparser, default=argparse.SUPPRESS)  # keeps one given before the command
    return parser


def _add_device(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--device",
        metavar="FILTER",
        default=default,
        help="such as cpu, level_zero:gpu or opencl:gpu:1 (default: dpnp's default device)",
    )


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    tqdm.write(f"warning: {message}", sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 1 after an error. A usage error exits with 2."""
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status: int = _SUBCOMMANDS[arguments.command].run(arguments)
    except _REPORTED as error:
        print(f"syclprims {arguments.command}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
