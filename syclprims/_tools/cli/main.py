"""Parses the command line, runs a subcommand, and turns its errors into messages."""

import argparse
import importlib
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType

from syclprims import __version__
from syclprims._errors import BuildError, DeviceError

# Each imports dpnp only in its `run`, so that --help is quick and needs no device.
_SUBCOMMANDS = ("run", "demo", "devices", "bench", "tune")
# What the library raises for bad input, a wrong result, a full device or a bad installation.
_REPORTED = (
    *(BuildError, DeviceError, ImportError, MemoryError, OSError),
    *(ArithmeticError, IndexError, TypeError, ValueError),
)


def _module_of(command: str) -> ModuleType:
    return importlib.import_module(f"syclprims._tools.cli.{command}")


def _parser(commands: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="syclprims", description="Makes dpnp programs fast.")
    parser.add_argument("--version", action="version", version=f"syclprims {__version__}")
    _add_device(parser, default=None)
    subparsers = parser.add_subparsers(title="commands", dest="command", required=True)
    for name in commands:
        module = _module_of(name)
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        if name != "run":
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
    from tqdm import tqdm

    tqdm.write(f"warning: {message}", sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 1 after an error. A usage error exits with 2."""
    argv = sys.argv[1:] if argv is None else argv
    # The other commands would load NumPy before the script does.
    arguments = _parser(["run"] if "run" in argv[:1] else _SUBCOMMANDS).parse_args(argv)
    run: Callable[[argparse.Namespace], int] = _module_of(arguments.command).run
    if arguments.command == "run":  # a script's errors and warnings are its own
        return run(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return run(arguments)
    except _REPORTED as error:
        print(f"syclprims {arguments.command}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
