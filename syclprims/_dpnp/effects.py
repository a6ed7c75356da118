"""What each of dpnp's entry points does with its arguments. One that isn't here may write anything.

A name is as it follows `dpnp.`, and one that ends with "=" is a property's setter. Whatever else a
function does, it writes to its `out`, `out1` and `out2`.
"""

import enum
from types import FunctionType
from typing import Any

from syclprims._tracing.hazards import Outputs


class Effect(enum.Enum):
    PASSES = enum.auto()
    """It only passes its arrays on to other entry points, or looks at their metadata. It runs as
    the program's own code does, so what it calls is recorded."""
    LOOKS = enum.auto()
    """It makes a view of its arguments or copies them to the host, and runs no kernel."""
    COMPUTES = enum.auto()
    """It reads its arguments, and writes those of `WRITTEN`."""


def _names(prefix: str, names: str) -> list[str]:
    return [prefix + name for name in names.split()]


def _operators(names: str) -> list[str]:
    return [f"ndarray.__{name}__" for name in names.split()]


_ARITHMETIC = "add and floordiv lshift matmul mod mul or pow rshift sub truediv xor"

_PASSES = [
    *_names(
        "",
        """allclose amax amin append apply_along_axis apply_over_axes argwhere around array_equal
        array_equiv asanyarray asarray_chkfinite ascontiguousarray asfarray asfortranarray asnumpy
        atleast_1d atleast_2d atleast_3d average column_stack corrcoef cross delete diag
        diag_indices diag_indices_from diagflat digitize dsplit dstack ediff1d einsum flatnonzero
        fliplr flipud frombuffer fromfile fromfunction fromiter fromstring
        get_result_array gradient hsplit hstack identity indices insert iscomplex isneginf
        isposinf isreal ix_ kron loadtxt mask_indices nancumprod nancumsum nanprod nansum
        outer pad permute_dims piecewise ptp ravel ravel_multi_index real_if_close require resize
        rot90 row_stack select split synchronize_array_data tensordot trace transpose trapezoid
        tril_indices tril_indices_from trim_zeros triu_indices triu_indices_from unique_all
        unique_counts unique_inverse unique_values unravel_index unwrap vsplit vstack

        binary_repr broadcast_shapes can_cast check_limitations check_supported_arrays_type
        common_type default_float_type einsum_path finfo get_include get_normalized_queue_device
        iinfo is_cuda_backend is_supported_array_or_scalar is_supported_array_type iscomplexobj
        isdtype isfortran isrealobj isscalar issubdtype iterable ndim shape size""",
    ),
    *_names(
        "linalg.",
        """cross diagonal matmul matrix_norm matrix_power matrix_transpose multi_dot norm outer
        tensordot trace vecdot vector_norm""",
    ),
    *_names("fft.", "fftfreq fftshift ifftshift rfftfreq"),
    *_names("mgrid.", "__call__ __getitem__"),
    *_names("ogrid.", "__call__ __getitem__"),
    *_names("flatiter.", "__init__ __getitem__ __setitem__ __iter__ __next__"),
    *_names("ufunc.", "outer"),
    *_operators(" ".join(side + name for name in _ARITHMETIC.split() for side in ("", "r", "i"))),
    *_operators(
        """abs array bytes contains copy divmod eq format ge gt invert iter le len lt ne neg pos
        rdivmod"""
    ),
    *_names(
        "ndarray.",
        """T all any argmax argmin argsort astype choose clip compress conj conjugate copy cumprod
        cumsum diagonal dot flat flatten item max mean min nonzero partition prod put ravel repeat
        reshape round searchsorted sort squeeze std sum swapaxes take tobytes tofile tolist trace
        var

        device dtype flags itemsize nbytes ndim shape size strides sycl_context sycl_device
        sycl_queue usm_type""",
    ),
]
HANDS_OUT_DATA = [
    *_names("", "as_usm_ndarray get_dpnp_descriptor get_usm_ndarray get_usm_ndarray_or_scalar"),
    *_names("ndarray.", "data get_array shape="),
    *_operators("init dlpack sycl_usm_array_interface usm_ndarray"),
]
"""These pass too. They meet the guard, which takes the use for a write."""

MAKES_VIEWS = ["rollaxis", "unstack", *_names("ndarray.", "imag real view")]
HOST_READS = ["ndarray.asnumpy", *_operators("bool complex float index int repr str")]
_LOOKS = [
    *MAKES_VIEWS,
    *HOST_READS,
    *_names(
        "",
        """are_same_logical_tensors byte_bounds diagonal from_dlpack result_type random.seed""",
    ),
    "ndarray.to_device",
    *_names("RandomState.", "__init__ __repr__ __str__ __getstate__"),
    *_names("RandomState.", "get_state get_sycl_device get_sycl_queue"),
    *_operators("array_namespace dlpack_device"),
]

WRITTEN = {
    "copyto": "dst",
    "fill_diagonal": "a",
    "median": "a",
    "nan_to_num": "x",
    "nanmedian": "a",
    "ndarray.__setitem__": "self",
    "ndarray.fill": "self",
    "ndarray.imag=": "self",
    "ndarray.real=": "self",
    "place": "a",
    "put": "a",
    "put_along_axis": "a",
    "putmask": "x1",
    "random.shuffle": "x1",
    "scipy.linalg.lu": "a",
    "scipy.linalg.lu_factor": "a",
    "scipy.linalg.lu_solve": "b",
}
"""The parameter that each may write to, if only under some option."""

_COMPUTES = [
    *WRITTEN,
    *_names(
        "",
        """all any arange argmax argmin argsort array array_split asarray astype bartlett bincount
        blackman broadcast_arrays broadcast_to choose clip compress concat concatenate convolve copy
        correlate count_nonzero cov cumlogsumexp cumprod cumsum cumulative_prod cumulative_sum diff
        dot empty empty_like expand_dims extract eye flip full full_like geomspace hamming hanning
        histogram histogram2d histogram_bin_edges histogramdd inner interp isclose isin kaiser
        linspace logspace logsumexp matmul matrix_transpose matvec max mean meshgrid min moveaxis
        nanargmax nanargmin nanmax nanmean nanmin nanstd nanvar nonzero ones ones_like partition
        prod reduce_hypot repeat reshape roll searchsorted sort sort_complex squeeze stack std sum
        swapaxes take take_along_axis tile tri tril triu ufunc.__call__ unique vander var vdot
        vecdot vecmat where zeros zeros_like""",
    ),
    *_names("ndarray.", "__getitem__ mT transpose"),
    *_names(
        "linalg.",
        """cholesky cond det eig eigh eigvals eigvalsh inv lstsq matrix_rank pinv qr slogdet solve
        svd svdvals tensorinv tensorsolve""",
    ),
    *_names(
        "fft.",
        """fft fft2 fftn hfft ifft ifft2 ifftn ihfft irfft irfft2 irfftn rfft rfft2 rfftn""",
    ),
    *_names(
        "random.",
        """beta binomial bytes chisquare choice dirichlet exponential f gamma geometric gumbel
        hypergeometric laplace logistic lognormal logseries multinomial multivariate_normal
        negative_binomial noncentral_chisquare noncentral_f normal pareto permutation poisson power
        rand randint randn random random_integers random_sample ranf rayleigh sample
        standard_cauchy standard_exponential standard_gamma standard_normal standard_t triangular
        uniform vonmises wald weibull zipf""",
    ),
    *_names("RandomState.", "normal rand randint randn random_sample standard_normal uniform"),
]

EFFECTS = {
    **dict.fromkeys([*_PASSES, *HANDS_OUT_DATA], Effect.PASSES),
    **dict.fromkeys(_LOOKS, Effect.LOOKS),
    **dict.fromkeys(_COMPUTES, Effect.COMPUTES),
}


def outputs_of(name: str, function: FunctionType) -> Outputs | None:
    """What picks the arguments that a call of an entry point may write to."""
    if name not in EFFECTS:
        return None
    names, code = {"out", "out1", "out2", WRITTEN.get(name)}, function.__code__
    positions = [k for k, each in enumerate(code.co_varnames[: code.co_argcount]) if each in names]

    def outputs(args: Any, kwargs: Any) -> list[object]:
        named = [value for key, value in kwargs.items() if key in names]
        return named + [args[k] for k in positions if k < len(args)]

    return outputs
