"""Makes dpnp programs fast: fusion, tuned operations and custom OpenCL kernels.

The names in `__all__` are the whole public interface. They are loaded at the first use of one, and
even that loads neither dpnp nor dpctl.
"""

import importlib as _importlib
from typing import TYPE_CHECKING

from syclprims._runtime.sycl import icd as _icd
from syclprims._runtime.sycl import level_zero as _level_zero
from syclprims._runtime.sycl import startup as _startup

__version__ = "0.1.0"


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext syclprims` calls. It adds `%%fuse`, which runs a cell under `fuse`."""
    _importlib.import_module("syclprims._tools.notebooks").add_magics(shell)


def _load() -> dict[str, object]:
    """`syclprims run` needs none of them, and leaves it to the script to load NumPy."""
    public, names = _importlib.import_module("syclprims._public"), globals()
    for name in ("__all__", *public.__all__):
        names.setdefault(name, getattr(public, name))
    # A replay can't guard a module that has these.
    names.pop("__getattr__", None)
    names.pop("__dir__", None)
    return names


if TYPE_CHECKING:
    from syclprims._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if (name == "__all__" or not name.startswith("_")) and name in (names := _load()):
            return names[name]
        raise AttributeError(f"module 'syclprims' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*_load()]


_icd.register_cpu_runtime()
_level_zero.choose_adapter()
_startup.prepare_dpnp()
