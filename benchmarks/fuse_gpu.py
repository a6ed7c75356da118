"""Runs recorded fused programs on any OpenCL GPU, beside CuPy, PyTorch and torch.compile.

    python benchmarks/fuse.py --export programs.pickle --millions 64     where dpnp runs
    python benchmarks/fuse_gpu.py programs.pickle [--json FILE]

The statements are partitioned and built here, for this GPU. Times are by device events, and leave
out the Python of `fuse`. Pass only a file that you exported yourself: it is a pickle.
"""

import argparse
import functools
import json
import pickle
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fused_runs import Recording, program_table, require_close, results_of
from gpu import cuda_peers, cuda_seconds, opencl_seconds
from opencl_backend import OpenCLQueue, first_gpu
from programs import PROGRAMS, Input, torch_as_numpy

from syclprims._tools.bench.report import OURS, Measurement, Report


def time_program(
    queue: OpenCLQueue,
    name: str,
    inputs: list[Input],
    recording: Recording,
    modules: dict[str, Any],
) -> Measurement:
    torch, host = modules["torch"], [each.values(k) for k, each in enumerate(inputs)]
    with queue.recording() as replay:
        results = recording.replay(queue, host)
    results = [*map(queue.download, results)]
    events = replay()
    seconds = {OURS: opencl_seconds(replay)}

    function = PROGRAMS[name].function
    eager = functools.partial(function, torch_as_numpy(torch))
    tensors = [torch.from_numpy(values).cuda() for values in host]
    require_close(name, results, tuple(x.cpu().numpy() for x in results_of(eager(*tensors))))
    if cupy := modules.get("cupy"):
        shared = [cupy.from_dlpack(tensor) for tensor in tensors]
        seconds["CuPy"] = cuda_seconds(torch, lambda: function(cupy, *shared))
        cupy.get_default_memory_pool().free_all_blocks()
    seconds["PyTorch"] = cuda_seconds(torch, lambda: eager(*tensors))
    torch.compiler.reset()
    compiled = torch.compile(eager, dynamic=False)
    seconds["torch.compile"] = cuda_seconds(torch, lambda: compiled(*tensors))
    torch.cuda.empty_cache()
    shapes = " ".join(dict.fromkeys("x".join(map(str, x.shape)) for x in inputs))
    launches = [f"{(event.profile.end - event.profile.start) / 1e3:.0f}us" for event in events]
    return Measurement(name, shapes, " ".join(launches), 0, seconds)


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("recordings", type=Path, metavar="FILE")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    arguments = parser.parse_args()
    queue, modules = OpenCLQueue(first_gpu()), cuda_peers()
    if not modules:
        parser.error("it needs PyTorch with CUDA, to check the results")
    rows = []
    for name, exported in pickle.loads(arguments.recordings.read_bytes()).items():
        rows.append(time_program(queue, name, *exported, modules))
        print(rows[-1].workload, rows[-1].kernel, file=sys.stderr)
    versions = {"driver": queue.device.driver_version}
    versions |= {name: str(module.__version__) for name, module in modules.items()}
    report = Report(f"{queue.device.name} (OpenCL)", versions, 0, rows)
    print(program_table(report))
    if arguments.json:
        arguments.json.write_text(json.dumps(report.as_json(), indent=1) + "\n")


if __name__ == "__main__":
    main()
