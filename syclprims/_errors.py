"""The errors that NumPy has no name for."""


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


class DeviceError(RuntimeError):
    """There is no device, or the device can't do what was asked of it.

    Examples:
        >>> try:
        ...     total = sp.sum(dpnp.arange(4))
        ... except sp.DeviceError as error:
        ...     print("The device refused:", error)
    """

    __module__ = "syclprims"
