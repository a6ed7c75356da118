"""Whole jobs, as the tutorials do them. Matrix products and plain arithmetic are dpnp's."""

import functools
import importlib
import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import syclprims as sp
from syclprims._tools.bench.workload import Arrays, OurCall, Workload, grown

_CLASSES, _RATE = 32, 0.1
_HEADS, _SLOPE = 4, 0.2
_NEIGHBOURS = 10


class WholeJob(Workload):
    """Its traffic counts only its inputs, so its share of the bandwidth means little."""

    cancels, suits_dpnp, is_one_call, tolerance = True, False, False, 2e-4

    def is_consistent(self) -> bool:
        return super().is_consistent() and len(self.shape) == 2 and self.dtype == np.float32

    def scaled(self, factor: float) -> Self:
        return replace(super().scaled(factor), argument=grown(self.argument, factor))

    def _values(self, random: np.random.Generator, shape: tuple[int, ...]) -> NDArray[Any]:
        return random.standard_normal(shape, np.float32)

    def bytes_moved(self) -> int:
        return sum(array.nbytes for array in self.inputs())

    def ours(self, arrays: Arrays) -> OurCall:
        return OurCall(self._with_syclprims, tuple(arrays))

    def _with_syclprims(self, *arrays: Any) -> Any:
        raise NotImplementedError


class EmbeddingStep(WholeJob):
    """Trains a table of `shape` in place, on `argument` documents of so many words."""

    keyword = "batch"

    def is_consistent(self) -> bool:
        return super().is_consistent() and len(self.argument) == 2

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        words = (self.shape[0] ** random.random(self.argument)).astype(
            np.int64
        ) - 1  # as Zipf's law
        labels = random.integers(0, _CLASSES, (self.argument[0], 1))
        return [self._values(random, (self.shape[1], _CLASSES)) / 8, words, labels]

    def _with_syclprims(self, *arrays: Any) -> Any:
        table, classes, words, labels = arrays
        pooled = sp.gather_reduce(table, words, reduce="mean")
        errors = sp.softmax(pooled @ classes)
        sp.scatter_elements(errors, labels, -1, axis=1, reduce="sum", out=errors)
        steps = errors @ (classes.T * (-_RATE / words.shape[1]))
        classes -= _RATE / len(words) * (pooled.T @ errors)
        return sp.scatter(table, words, steps[:, None], reduce="sum", out=table)

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        table, classes, words, labels = arrays
        pooled = table[words].mean(axis=1)
        errors = xp.exp(pooled @ classes)
        errors /= errors.sum(axis=1, keepdims=True)
        errors[xp.arange(len(words)), labels[:, 0]] -= 1
        steps = errors @ (classes.T * (-_RATE / words.shape[1]))
        classes -= _RATE / len(words) * (pooled.T @ errors)
        xp.add.at(table, words, steps[:, None])
        return table

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        table, classes, words, labels = arrays
        pooled = torch.nn.functional.embedding_bag(words, table, mode="mean")
        errors = torch.softmax(pooled @ classes, 1)
        errors.scatter_add_(1, labels, errors.new_full(labels.shape, -1))
        steps = errors @ (classes.T * (-_RATE / words.shape[1]))
        classes -= _RATE / len(words) * (pooled.T @ errors)
        return table.index_add_(0, words.view(-1), steps.repeat_interleave(words.shape[1], 0))


class GraphAttention(WholeJob):
    """One layer on nodes with features of `shape`. It includes grouping the `argument` edges."""

    keyword = "edges"

    def is_consistent(self) -> bool:
        return super().is_consistent() and len(self.argument) == 1 and self.shape[1] % _HEADS == 0

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        nodes, width = self.shape
        weights = [self._values(random, (width, n)) / width**0.5 for n in (width, _HEADS, _HEADS)]
        return [*weights, *random.integers(0, nodes, (2, *self.argument))]

    def _with_syclprims(self, *arrays: Any) -> Any:
        x, project, send, receive, sources, targets = arrays
        dpnp, incoming = importlib.import_module("dpnp"), sp.Segments(targets, len(x))
        scores = sp.gather(x @ send, sources) + sp.gather(x @ receive, targets)
        scores = dpnp.maximum(scores, _SLOPE * scores)
        peaks = sp.segment_reduce(scores, incoming, reduce="max")
        powers = dpnp.exp(scores - sp.gather(peaks, targets))
        shares = powers / sp.gather(sp.segment_reduce(powers, incoming), targets)
        messages = (x @ project).reshape(len(x), _HEADS, -1)
        return sp.gather_reduce(messages, sources, incoming, weights=shares)

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        x, project, send, receive, sources, targets = arrays
        scores = (x @ send)[sources] + (x @ receive)[targets]
        scores = xp.maximum(scores, _SLOPE * scores)
        peaks = xp.full((len(x), _HEADS), -math.inf, x.dtype)
        xp.maximum.at(peaks, targets, scores)
        powers, totals = xp.exp(scores - peaks[targets]), xp.zeros_like(peaks)
        xp.add.at(totals, targets, powers)
        messages = (x @ project).reshape(len(x), _HEADS, -1)
        result = xp.zeros_like(messages)
        xp.add.at(result, targets, messages[sources] * (powers / totals[targets])[..., None])
        return result

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        x, project, send, receive, sources, targets = arrays
        scores = (x @ send).index_select(0, sources) + (x @ receive).index_select(0, targets)
        scores = torch.nn.functional.leaky_relu(scores, _SLOPE)
        places, zeros = targets[:, None].expand_as(scores), x.new_zeros((len(x), _HEADS))
        peaks = zeros.scatter_reduce(0, places, scores, "amax", include_self=False)
        powers = torch.exp(scores - peaks.index_select(0, targets))
        shares = powers / zeros.scatter_add(0, places, powers).index_select(0, targets)
        messages = (x @ project).view(len(x), _HEADS, -1)
        weighted = messages.index_select(0, sources).mul_(shares[..., None])
        return torch.zeros_like(messages).index_add_(0, targets, weighted)


@functools.cache
def _squared_distance() -> sp.ReductionKernel:
    return sp.ReductionKernel("T p, T c", "T d", "(p - c) * (p - c)", "sum", name="squared")


class KMeans(WholeJob):
    """One step with `argument` centres, and then the points that are nearest to each new centre."""

    keyword = "to"

    def is_consistent(self) -> bool:
        enough = len(self.argument) == 1 and self.shape[0] >= max(_NEIGHBOURS, *self.argument)
        return super().is_consistent() and enough

    def scaled(self, factor: float) -> Self:
        return replace(super().scaled(factor), argument=self.argument)

    def inputs(self) -> list[NDArray[Any]]:
        """Blobs that lie far apart, so that rounding changes no label."""
        random, (count,) = np.random.default_rng(0), self.argument
        centres = self._values(random, (count, self.shape[1]))
        centres[:, 0] = 20 * (np.arange(count) - count // 2)
        blobs = random.permutation(self.shape[0]) % count
        return [self._values(random, self.shape) + centres[blobs], centres]

    def _with_syclprims(self, *arrays: Any) -> Any:
        (points, centres), distance = arrays, _squared_distance()
        labels = sp.argmin(distance(points[:, None], centres[None], axis=-1), axis=1)
        centres = sp.segment_reduce(points, labels, len(centres), reduce="mean")
        distances = distance(centres[:, None], points[None], axis=-1)
        return sp.top_k(distances, _NEIGHBOURS, largest=False)[0]

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        points, centres = arrays
        labels = ((centres * centres).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        sums = xp.zeros_like(centres)
        xp.add.at(sums, labels, points)
        centres = sums / xp.bincount(labels)[:, None].astype(sums.dtype)
        distances = xp.stack([((points - centre) ** 2).sum(axis=1) for centre in centres])
        return xp.sort(xp.partition(distances, _NEIGHBOURS - 1)[:, :_NEIGHBOURS])

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        points, centres = arrays
        labels = torch.addmm((centres * centres).sum(1), points, centres.T, alpha=-2).argmin(1)
        sums = torch.zeros_like(centres).index_add_(0, labels, points)
        centres = sums / torch.bincount(labels)[:, None]
        return torch.cdist(centres, points).topk(_NEIGHBOURS, largest=False).values ** 2


KINDS: dict[str, type[Workload]] = {
    "embedding_step": EmbeddingStep,
    "graph_attention": GraphAttention,
    "k_means": KMeans,
}
