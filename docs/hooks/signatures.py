"""A Griffe extension that gives the API reference the signatures that users meet."""

from typing import Any

import griffe

_RESULTS = {
    "syclprims._dispatch.calls.operation": "dpnp.ndarray",
    "syclprims._dispatch.calls.operation_with_pair": "tuple[dpnp.ndarray, dpnp.ndarray]",
}


class PublicSignatures(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        """A function under `@operation` describes a `Call`; the decorator runs it."""
        for decorator in func.decorators:
            func.returns = _RESULTS.get(decorator.callable_path, func.returns)
