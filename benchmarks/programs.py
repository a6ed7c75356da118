"""Whole array programs for the benchmark of `fuse`, written with no thought for it.

Each takes the array library as `np`, so that NumPy, dpnp, CuPy and PyTorch run the same lines. Its
decorator draws inputs for about `n` elements of work, from a `Draw`.
"""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy


class Input(NamedTuple):
    """An array of values from `low` to `high`."""

    shape: tuple[int, ...]
    dtype: str = "f4"
    low: float = -1
    high: float = 1

    def values(self, seed: int) -> Any:
        unit = numpy.random.default_rng(seed).random(self.shape, numpy.float32)
        return (self.low + (self.high - self.low) * unit).astype(self.dtype)


class Draw:
    def __init__(self, seed: int, elements: int) -> None:
        self._random = numpy.random.default_rng(seed)
        self.n = self.between(elements // 2, elements * 2)

    def between(self, low: int, high: int) -> int:
        """On a log scale."""
        return round(math.exp(self._random.uniform(math.log(low), math.log(high))))

    def rows(self, low: int, high: int) -> tuple[int, int]:
        columns = self.between(low, high)
        return self.n // columns, columns

    def grid(self, share: int = 1) -> tuple[int, int]:
        side = math.isqrt(self.n // share)
        return self.between(side * 2 // 3, side * 3 // 2), self.between(
            side * 2 // 3, side * 3 // 2
        )


class Program(NamedTuple):
    function: Callable[..., Any]
    draw: Callable[[Draw], list[Input]]


PROGRAMS: dict[str, Program] = {}


def program(draw: Callable[[Draw], list[Input]]) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        PROGRAMS[function.__name__] = Program(function, draw)
        return function

    return register


def inputs_of(name: str, seed: int, elements: int) -> list[Input]:
    return PROGRAMS[name].draw(Draw(seed * 100 + list(PROGRAMS).index(name), elements))


def torch_as_numpy(torch: Any) -> Any:
    """PyTorch under NumPy's names."""
    same = "abs amax argmin clip cos exp log roll sin sqrt stack tanh where zeros_like arcsin"
    return SimpleNamespace(
        **{name: getattr(torch, name) for name in same.split()},
        copy=torch.clone,
        concatenate=torch.cat,
        radians=torch.deg2rad,
        take_along_axis=torch.take_along_dim,
        var=lambda x, axis, keepdims=False: torch.var(x, axis, correction=0, keepdim=keepdims),
        std=lambda x, axis: torch.std(x, axis, correction=0),
    )


def _normal_cdf(np, x):
    k = 1.0 / (1.0 + 0.2316419 * np.abs(x))
    series = k * (
        0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
    )
    tail = 0.3989422804014327 * np.exp(-0.5 * x * x) * series
    return np.where(x > 0, 1.0 - tail, tail)


@program(lambda d: [Input((d.n,), "f4", 10, 50)] * 2 + [Input((d.n,), "f4", 1, 2)])
def black_scholes(np, price, strike, years, rate=0.02, volatility=0.3):
    spread = volatility * np.sqrt(years)
    d1 = (np.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * np.exp(-rate * years)
    call = price * _normal_cdf(np, d1) - discounted * _normal_cdf(np, d1 - spread)
    return call, call - price + discounted


@program(lambda d: [Input((d.n // 2,), "f8", -80, 80)] * 4)
def haversine(np, lat1, lon1, lat2, lon2):
    lat1, lon1, lat2, lon2 = (np.radians(angle) for angle in (lat1, lon1, lat2, lon2))
    a = (
        np.sin((lat2 - lat1) / 2) ** 2
        + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    )
    return 2 * 6371.0 * np.arcsin(np.sqrt(a))


@program(lambda d: [Input(d.grid(2), "f8")] * 2)
def jacobi(np, a, b):
    for _ in range(3):
        b[1:-1, 1:-1] = 0.25 * (a[1:-1, :-2] + a[1:-1, 2:] + a[:-2, 1:-1] + a[2:, 1:-1])
        a[1:-1, 1:-1] = 0.25 * (b[1:-1, :-2] + b[1:-1, 2:] + b[:-2, 1:-1] + b[2:, 1:-1])
    return np.abs(a - b).max()


@program(lambda d: [Input((round(d.n ** (1 / 3)),) * 3)] * 2)
def wave_3d(np, previous, u, courant=0.1):
    laplacian = np.zeros_like(u)
    laplacian[1:-1, 1:-1, 1:-1] = (
        u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
        + u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2] - 6 * u[1:-1, 1:-1, 1:-1]
    )  # fmt: skip
    return 2 * u - previous + courant * laplacian


def _periodic_laplacian(np, z):
    return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z


@program(lambda d: [Input(d.grid(), "f4", 0, 1)] * 2)
def gray_scott(np, u, v, feed=0.035, kill=0.06):
    for _ in range(2):
        reaction = u * v * v
        u = u + 0.16 * _periodic_laplacian(np, u) - reaction + feed * (1 - u)
        v = v + 0.08 * _periodic_laplacian(np, v) + reaction - (feed + kill) * v
    return u, v


@program(lambda d: [Input(d.grid(2), "f8")] * 3)
def cavity_flow(np, u, v, p, dt=0.001, h=0.05, viscosity=0.1):
    un, vn = np.copy(u), np.copy(v)
    for new, old, pressure in (
        (u, un, p[1:-1, 2:] - p[1:-1, :-2]),
        (v, vn, p[2:, 1:-1] - p[:-2, 1:-1]),
    ):
        centre = old[1:-1, 1:-1]
        new[1:-1, 1:-1] = (
            centre
            - un[1:-1, 1:-1] * dt / h * (centre - old[1:-1, :-2])
            - vn[1:-1, 1:-1] * dt / h * (centre - old[:-2, 1:-1])
            - dt / (2 * h) * pressure
            + viscosity * dt / h**2 * (old[1:-1, 2:] - 2 * centre + old[1:-1, :-2])
            + viscosity * dt / h**2 * (old[2:, 1:-1] - 2 * centre + old[:-2, 1:-1])
        )
    u[0, :], u[-1, :], v[0, :], v[-1, :] = 0, 1, 0, 0
    return u, v


@program(lambda d: [Input(d.grid(), "u1", 0, 2)])
def game_of_life(np, cells):
    neighbours = sum(
        np.roll(np.roll(cells, down, 0), across, 1)
        for down in (-1, 0, 1)
        for across in (-1, 0, 1)
        if down or across
    )
    return (neighbours == 3) | ((cells == 1) & (neighbours == 2))


@program(lambda d: [Input(d.grid(4), "f4", -0.6, 0.2)] * 2)
def mandelbrot(np, real, imaginary):
    x, y, count = np.zeros_like(real), np.zeros_like(real), np.zeros_like(real)
    for _ in range(10):
        inside = x * x + y * y < 4
        x, y = np.where(inside, x * x - y * y + real, x), np.where(inside, 2 * x * y + imaginary, y)
        count += inside
    return count


@program(lambda d: [Input((n := math.isqrt(d.n), 3)), Input((n, 3)), Input((n,), "f4", 0, 1 / n)])
def n_body(np, position, velocity, mass, dt=0.01):
    offset = position[None, :, :] - position[:, None, :]
    inverse_cube = ((offset**2).sum(axis=-1) + 0.01) ** -1.5
    velocity += dt * (offset * (mass * inverse_cube)[:, :, None]).sum(axis=1)
    position += dt * velocity
    return position


@program(lambda d: [Input((n, k)) for k in [d.between(2, 64)] for n in d.grid(max(k // 4, 1))])
def pairwise_distances(np, x, y):
    return np.sqrt(((x[:, None, :] - y[None, :, :]) ** 2).sum(axis=-1))


@program(
    lambda d: [
        Input((d.n * 4 // (k := d.between(8, 64)) // (m := d.between(4, 32)), m)),
        Input((k, m)),
    ]
)
def k_means_assignment(np, points, centres):
    squared = ((points[:, None, :] - centres) ** 2).sum(axis=2)
    return -np.amax(-squared, axis=1).mean(), np.argmin(squared, axis=1)


@program(lambda d: [Input((n,)) for n in d.grid()])
def kernel_density(np, grid, samples, width=0.1):
    z = (grid[:, None] - samples) / width
    return np.exp(-0.5 * z**2).mean(axis=1) / (width * math.sqrt(2 * math.pi))


@program(lambda d: [Input(shape := d.rows(50, 4000)), Input((shape[0], 1), "i8", 0, shape[1])])
def cross_entropy(np, logits, labels):
    shifted = logits - np.amax(logits, axis=1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return -np.take_along_axis(log_p, labels, 1).mean(), np.exp(log_p)


@program(lambda d: [Input(shape := d.rows(128, 2048))] * 2 + [Input(shape[1:])] * 2)
def layer_norm_gelu(np, x, residual, gain, bias):
    h = x + residual
    h = (h - h.mean(axis=-1, keepdims=True)) / np.sqrt(np.var(h, -1, keepdims=True) + 1e-5)
    h = h * gain + bias
    return 0.5 * h * (1 + np.tanh(0.7978845608 * (h + 0.044715 * h**3)))


@program(lambda d: [Input((d.n,))] * 3 + [Input((d.n,), "f4", 0, 1)])
def adam(np, weights, gradient, m, v, step=10, rate=1e-3):
    m[...] = 0.9 * m + 0.1 * gradient
    v[...] = 0.999 * v + 0.001 * gradient**2
    weights -= rate * (m / (1 - 0.9**step)) / (np.sqrt(v / (1 - 0.999**step)) + 1e-8)
    return weights


@program(lambda d: [Input(d.rows(16, 1000))])
def standardize(np, table):
    z = (table - table.mean(axis=0)) / np.std(table, 0)
    return np.clip(z, -1.5, 1.5)


@program(
    lambda d: (
        [Input(((shape := d.rows(32, 256))[0] // 4, shape[1]))] * 2
        + [Input(shape[:1], "i8", 0, shape[0] // 4 - 1)] * 2
    )
)
def recommender_scores(np, users, items, user_ids, item_ids):
    return 1 / (1 + np.exp(-(users[user_ids] * items[item_ids]).sum(axis=1)))


@program(lambda d: [Input((*d.grid(2), 3), "f4", 0, 1)])
def sobel(np, image):
    gray = 0.299 * image[..., 0] + 0.587 * image[..., 1] + 0.114 * image[..., 2]
    down = gray[:-2] + 2 * gray[1:-1] + gray[2:]
    across = gray[:, :-2] + 2 * gray[:, 1:-1] + gray[:, 2:]
    return np.sqrt((down[:, 2:] - down[:, :-2]) ** 2 + (across[2:] - across[:-2]) ** 2)
