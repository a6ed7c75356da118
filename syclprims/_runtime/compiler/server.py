"""The compiler's own process. It answers pickled requests until its standard input ends."""

import faulthandler
import os
import pickle
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from typing import IO, Any

import psutil

from syclprims._errors import BuildError
from syclprims._runtime.compiler import frontend
from syclprims._runtime.compiler.process import READY
from syclprims._runtime.systems import system

# Signs of life tell it if its parent is gone, and let that one see a Ctrl-C on Windows.
_PULSE_SECONDS = 0.2


def _answer(job: str, args: Any, kwargs: Any) -> Any:
    try:
        if job == "to_spirv":
            return frontend.to_spirv(*args, **kwargs)
        from syclprims._runtime.sycl import trial_builds  # only these jobs pay for importing dpctl

        return getattr(trial_builds, job)(*args, **kwargs)
    except BuildError as error:
        return error


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    def send(data: bytes) -> None:
        replies.write(data)
        replies.flush()

    send(READY)
    worker = ThreadPoolExecutor(1)
    while True:
        *request, seconds = pickle.load(requests)
        faulthandler.dump_traceback_later(seconds, exit=True)  # it needs no GIL
        job = worker.submit(_answer, *request)
        while not wait([job], _PULSE_SECONDS).done:
            send(pickle.dumps(None))
        faulthandler.cancel_dump_traceback_later()
        send(pickle.dumps((job.result(), psutil.Process().memory_info().rss)))


if __name__ == "__main__":
    system.crash_quietly()
    private_output = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # for what the compilers print
    try:
        _serve(open(0, "rb"), private_output)  # noqa: SIM115
    except Exception:
        traceback.print_exc()  # the parent shows it, if it is still there
    finally:
        os._exit(1)  # a stuck compile would hold up any other exit
