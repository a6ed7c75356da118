"""The errors that NumPy has no name for, and warnings."""

import sys
import warnings


def warn(message: str) -> None:
    """Warns at the line of the user's code that called syclprims."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "syclprims":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


class BuildError(RuntimeError):
    """OpenCL C did not compile.

    Attributes:
        log: What the compiler printed, with the source's own file names and lines.

    Examples:
        >>> try:
        ...     sp.Kernel("kernel void f(global int *x) { x[0] = y; }")(dpnp.arange(1), gws=1)
        ... except sp.BuildError as error:
        ...     print("undeclared identifier 'y'" in error.log)
        True
    """

    __module__ = "syclprims"

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message, log)
        self.log = log

    def __str__(self) -> str:
        return f"{self.args[0]}\n{self.log}".rstrip()


class FusionError(RuntimeError):
    """A function under `fuse(strict=True)` made a call that would be left to dpnp.

    Examples:
        >>> try:
        ...     sp.fuse(dpnp.ldexp, strict=True)(dpnp.ones(4), 2)
        ... except sp.FusionError as error:
        ...     print("ldexp" in str(error))
        True
    """

    __module__ = "syclprims"


class DeviceError(RuntimeError):
    """There is no device, or the device can't do what was asked of it.

    Examples:
        >>> try:
        ...     total = sp.sum(dpnp.arange(4))
        ... except sp.DeviceError as error:
        ...     print("The device refused:", error)
    """

    __module__ = "syclprims"
