"""The notation for workloads, and the standard set."""

import numpy as np

from syclprims._ir.specs import Shape
from syclprims._ops.checks import checked_axis
from syclprims._tools.bench import axis_kinds, jobs, kinds, scatter_kinds
from syclprims._tools.bench.workload import Workload

KINDS = kinds.KINDS | axis_kinds.KINDS | scatter_kinds.KINDS | jobs.KINDS

NOTATION = """\
OPERATION SHAPE [KEY=VALUE ...], with commas between extents. Any may have dtype=NAME, and
view=transposed, sliced, stepped or reversed for its first input:
  gather SHAPE indices=SHAPE [axis=N] [index=DTYPE] [mode=fill|wrap|clip]
  gather_elements SHAPE indices=SHAPE [axis=N] [index=DTYPE]
  tile SHAPE reps=N,...                   broadcast SHAPE to=SHAPE
  permute SHAPE axes=N,...                bag SHAPE indices=BAGS,SIZE
  distances POINTS,DIMS to=CENTRES        saxpy SHAPE
  fused_sum SHAPE [axis=N,...]            MODE SHAPE [axis=N,...], for any mode of contract
  softmax, log_softmax, layer_norm, rms_norm, cumsum, sort or argsort SHAPE [axis=N]
  top_k SHAPE k=N [axis=N]                quantile SHAPE percent=N,... [axis=N]
  scatter or scatter_elements SHAPE indices=N [axis=N] [reduce=sum|mean|max|none] [skew=zipf|hot]
  segment_reduce or segments SHAPE count=N [reduce=sum|mean|max] [skew=zipf|hot]
  embedding_step WORDS,WIDTH batch=DOCUMENTS,LENGTH
  graph_attention NODES,WIDTH edges=N     k_means POINTS,DIMS to=CENTRES"""

_STANDARD = {
    "gather": (
        "gather 100000,128 indices=200000",
        "gather 50000,768 indices=16000 dtype=float16",
        "gather 4000000 indices=8000000",
        "gather 4096,4096 indices=2048 axis=1",
        "gather 32,256,56,56 indices=160 axis=1",
        "gather 1000000,4 indices=4000000",
    ),
    "tile": (
        "tile 2048,2048 reps=1,4",
        "tile 2048,2048 reps=4,1",
        "tile 4000000,2 reps=1,4",
        "tile 3,512,512 reps=8,4,4 dtype=uint8",
        "broadcast 1,64,1,1 to=32,64,112,112",
        "broadcast 4000000,1 to=4000000,7",
        "broadcast 1,1,512,512 to=16,16,512,512 dtype=float16",
    ),
    "contract": (
        "sum 4096,8191 axis=0",
        "sum 4096,8191 axis=1",
        "sum 4096,8191",
        "sum 8000000,3 axis=1",
        "sum 1000000,24 axis=0 dtype=int64",
        "sum 64,128,56,56 axis=0,2,3",
        "max 64,128,56,56 axis=1",
        "sum 16000,2048 axis=1 dtype=float16",
        "any 64000000 dtype=bool",
    ),
    "mixed": (
        "gather_elements 4096,4096 indices=4096,4096 axis=1",
        "bag 500000,64 indices=16000,32",
        "permute 64,128,56,56 axes=0,2,3,1",
        "argmax 4096,8192 axis=1",
        "distances 2048,32 to=512",
    ),
    "fused": ("saxpy 16000000", "fused_sum 4096,8191 axis=1"),
    "scatter": (
        "scatter 50000,64 indices=250000",
        "scatter 50000,64 indices=250000 skew=zipf",
        "scatter 1000 indices=8000000",
        "segments 250000,64 count=50000",
    ),
    "along": (
        "softmax 8192,4096 dtype=float16",
        "layer_norm 500000,37",
        "top_k 512,50257 k=8",
        "cumsum 512,50257",
        "argsort 20000,300",
    ),
    "jobs": (
        "embedding_step 200000,64 batch=4096,32",
        "graph_attention 50000,64 edges=800000",
        "k_means 200000,8 to=32",
    ),
}
FAMILIES = tuple(_STANDARD)


def parse(text: str, family: str = "custom") -> Workload:
    try:
        operation, shape, *pairs = text.split()
        kind, values = KINDS[operation], dict(pair.split("=") for pair in pairs)
        dtype = np.dtype(values.pop("dtype", "float32"))
        argument = _ints(values.pop(kind.keyword)) if kind.keyword else ()
        axis = _ints(values.pop("axis")) if "axis" in values else None
        view = values.pop("view", None)
        chosen = tuple(values.items())
        workload = kind(operation, _ints(shape), argument, axis, dtype, family, view, chosen)
        understood = workload.is_consistent()
    except (ValueError, TypeError, KeyError):
        understood = False
    if not understood:
        raise ValueError(f"{text!r} is not a workload. Write {NOTATION}")
    for number in axis or ():
        checked_axis(number, len(workload.shape))
    return workload


def _ints(text: str) -> Shape:
    return tuple(int(number) for number in text.split(","))


def chosen(names: list[str], with_jobs: bool = True) -> list[Workload]:
    """The workloads that `names` stand for: each a family or in the notation. None means all."""
    found = [
        parse(text, name if name in _STANDARD else "custom")
        for name in names or FAMILIES
        for text in _STANDARD.get(name, (name,))
    ]
    kept = [workload for workload in found if with_jobs or workload.is_one_call]
    if names and kept != found:
        raise ValueError("a whole job can only be timed by `syclprims bench`; name its operations")
    return kept
