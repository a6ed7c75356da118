"""The compiler's own process. It answers pickled requests until its standard input ends."""

import faulthandler
import os
import pickle
import threading
import traceback
from typing import IO, Any

import psutil

from syclprims._errors import BuildError
from syclprims._runtime.compiler import frontend
from syclprims._runtime.compiler.process import READY, Reply
from syclprims._runtime.systems import system

_PULSE_SECONDS = 0.2


def _answer(job: str, args: Any, kwargs: Any) -> Any:
    if job == "to_spirv":
        return frontend.to_spirv(*args, **kwargs)
    from syclprims._runtime.sycl import trial_builds  # only these jobs pay for importing dpctl

    return getattr(trial_builds, job)(*args, **kwargs)


def _reply_to(request: list[Any]) -> Reply:
    answer = crash = None
    try:
        answer = _answer(*request)
    except BuildError as error:
        answer = error
    except OSError as error:
        if not (crash := system.fault_of(error)):
            raise
    return Reply(answer, crash, psutil.Process().memory_info().rss)


def _send(replies: IO[bytes], data: bytes) -> None:
    try:
        replies.write(data)
        replies.flush()
    except OSError:  # the parent is gone
        os._exit(0)


def _pulse(replies: IO[bytes], done: threading.Event) -> None:
    """Signs of life tell us if the parent is gone, and let that one see a Ctrl-C on Windows."""
    while not done.wait(_PULSE_SECONDS):
        if system.has_lost_thread(threading.main_thread().native_id):
            _send(replies, pickle.dumps(Reply(None, "stack overflow", 0)))
            os._exit(1)
        _send(replies, pickle.dumps(None))


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """It compiles in its main thread, whose stack is as deep as the parent's."""
    _send(replies, READY)
    while True:
        *request, seconds = pickle.load(requests)
        faulthandler.dump_traceback_later(seconds, exit=True)  # it needs no GIL
        pulse = threading.Thread(target=_pulse, args=(replies, done := threading.Event()))
        pulse.start()
        reply = _reply_to(request)
        done.set()
        pulse.join()
        faulthandler.cancel_dump_traceback_later()
        _send(replies, pickle.dumps(reply))


if __name__ == "__main__":
    system.crash_quietly()
    private_output = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # for what the compilers print
    try:
        _serve(open(0, "rb"), private_output)  # noqa: SIM115
    except Exception:
        traceback.print_exc()  # the parent shows it, if it is still there
    finally:
        os._exit(1)  # with no wait for a thread
