"""All that differs between Linux and Windows. Each has a module with the same names in it."""

import sys

if sys.platform == "win32":
    from syclprims._runtime.systems import windows as system
else:
    from syclprims._runtime.systems import linux as system

__all__ = ["system"]
