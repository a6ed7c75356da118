"""Launches a kernel for each extension that the device reports, and prints what came of each."""

import json

import dpnp
from support.extension_kernels import USES

import syclprims as sp
from syclprims._runtime.compiler.opencl import extensions_of


def outcome(use, queue, source):
    try:
        x = dpnp.empty(4096, dtype=use.dtype)
        sp.Kernel(source, options=use.options)(x, gws=32, lws=32)
    except sp.BuildError as error:
        return str(error)
    queue.wait()
    return "launched"


if __name__ == "__main__":
    queue = dpnp.empty(0).sycl_queue
    reported, size = extensions_of(queue.sycl_device.name), min(queue.sycl_device.sub_group_sizes)
    had = [
        (x.extension, outcome(x, queue, x.source(size))) for x in USES if x.extension in reported
    ]
    lacked = [
        (x.extension, outcome(x, queue, x.source(size).replace("#error", "//")))
        for x in USES
        if x.extension not in reported and x.extension.startswith("cl_intel")
    ]
    print(json.dumps({"reported": sorted(reported), "had": had, "lacked": lacked}))
