"""A Griffe extension that gives the API reference the signatures that users meet."""

from typing import Any

import griffe


class PublicSignatures(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        """A function under `@operation` describes a `Call`; the decorator runs it."""
        if any(
            each.callable_path == "syclprims._dispatch.call.operation" for each in func.decorators
        ):
            func.returns = "dpnp.ndarray"
