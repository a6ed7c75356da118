"""The workloads that run along an axis: softmax, the norms, cumsum, top_k and sorts."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import syclprims as sp
from syclprims._ir.specs import Shape
from syclprims._tools.bench.workload import Arrays, OurCall, Workload

_EPS = 1e-5


class Along(Workload):
    """Along the last axis by default. Floats are normal, and integers span up to 24 bits."""

    @property
    def along(self) -> int:
        return (self.axis[0] if self.axis else -1) % len(self.shape)

    def _values(self, random: np.random.Generator, shape: Shape) -> NDArray[Any]:
        if self.dtype.kind in "iu":
            return random.integers(0, min(np.iinfo(self.dtype).max, 1 << 24), shape, self.dtype)
        return random.standard_normal(shape, np.float32).astype(self.dtype, copy=False)

    def _elements_moved(self) -> int:
        return 2 * math.prod(self.shape)

    def ours(self, arrays: Arrays) -> OurCall:
        return OurCall(getattr(sp, self.operation), tuple(arrays), {"axis": self.along})

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return getattr(torch, self.operation)(*arrays, self.along)


class Softmax(Along):
    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        shifted = arrays[0] - arrays[0].max(axis=self.along, keepdims=True)
        powers = xp.exp(shifted)
        total = powers.sum(axis=self.along, keepdims=True)
        return powers / total if self.operation == "softmax" else shifted - xp.log(total)


class LogSoftmax(Softmax):
    cancels = True


class Norm(Along):
    """With a weight, and for layer_norm a bias."""

    cancels = True

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        shape = (self.shape[self.along],) + (1,) * (len(self.shape) - 1 - self.along)
        return [self._values(random, shape) for _ in range(1 + (self.operation == "layer_norm"))]

    def _elements_moved(self) -> int:
        factors = 1 + (self.operation == "layer_norm")
        return super()._elements_moved() + factors * self.shape[self.along]

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        x, weight, *bias = arrays
        if bias:
            x = x - x.mean(axis=self.along, keepdims=True)
        scaled = x / xp.sqrt((x * x).mean(axis=self.along, keepdims=True) + _EPS) * weight
        return scaled + bias[0] if bias else scaled

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        x, *factors = arrays
        normed = getattr(torch.nn.functional, self.operation)(
            x.movedim(self.along, -1),
            (self.shape[self.along],),
            *[factor.view(-1) for factor in factors],
            eps=_EPS,
        )
        return normed.movedim(-1, self.along)


class Cumsum(Along):
    cancels = True

    def bytes_moved(self) -> int:
        summed = np.zeros(1, self.dtype).cumsum().dtype
        return math.prod(self.shape) * (self.dtype.itemsize + summed.itemsize)

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        return xp.cumsum(*arrays, axis=self.along)


class TopK(Along):
    """NumPy's form finds only the values, which are also what is checked."""

    keyword, rounds = "k", False

    def is_consistent(self) -> bool:
        return super().is_consistent() and len(self.argument) == 1

    def bytes_moved(self) -> int:
        size, itemsize = math.prod(self.shape), self.dtype.itemsize
        return size * itemsize + size // self.shape[self.along] * self.argument[0] * (itemsize + 8)

    def ours(self, arrays: Arrays) -> OurCall:
        return OurCall(sp.top_k, (*arrays, *self.argument, self.along))

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        (k,), rows = self.argument, xp.moveaxis(arrays[0], self.along, -1)
        greatest = xp.partition(rows, rows.shape[-1] - k)[..., -k:]
        return xp.moveaxis(xp.sort(greatest)[..., ::-1], -1, self.along)

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return torch.topk(*arrays, *self.argument, self.along)


class Sort(Along):
    """It is stable, though NumPy is asked for that only where it changes the result."""

    rounds = False

    def bytes_moved(self) -> int:
        written = 8 if self.operation == "argsort" else self.dtype.itemsize
        return math.prod(self.shape) * (self.dtype.itemsize + written)

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        if self.operation == "sort":
            return xp.sort(*arrays, axis=self.along)
        return xp.argsort(*arrays, axis=self.along, kind="stable")

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return torch.sort(*arrays, dim=self.along, stable=True)[self.operation == "argsort"]


class Quantile(Along):
    keyword, suits_dpnp, cancels = "percent", False, True

    @property
    def _shares(self) -> list[float]:
        return [percent / 100 for percent in self.argument]

    def _elements_moved(self) -> int:
        return math.prod(self.shape)

    def ours(self, arrays: Arrays) -> OurCall:
        shares = np.array(self._shares, np.float64 if self.dtype != np.float32 else self.dtype)
        return OurCall(sp.quantile, (*arrays, shares, self.along))

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        return xp.quantile(*arrays, self._shares, axis=self.along)

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return torch.quantile(*arrays, arrays[0].new_tensor(self._shares), self.along)


KINDS: dict[str, type[Workload]] = {
    "softmax": Softmax,
    "log_softmax": LogSoftmax,
    "layer_norm": Norm,
    "rms_norm": Norm,
    "cumsum": Cumsum,
    "top_k": TopK,
    "sort": Sort,
    "argsort": Sort,
    "quantile": Quantile,
}
