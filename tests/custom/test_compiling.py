"""Building programs: the caches in memory and on disk, and the compiler's process."""

import contextlib
import ctypes
import os
import subprocess
import sys
import types

import dpctl
import dpnp
import pytest
from support.systems import IS_WINDOWS

import syclprims as sp
from syclprims._ir.plan import Program
from syclprims._runtime.compiler import cache as spirv_cache
from syclprims._runtime.compiler import disk_cache, frontend
from syclprims._runtime.compiler import process as compiler_process
from syclprims._runtime.sycl import programs
from syclprims._runtime.sycl.backend import open_queue
from syclprims._runtime.systems import system

SET = "kernel void set(global int *x) { x[0] = VALUE; }"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SYCLPRIMS_CACHE_DIR", str(tmp_path / "cache"))
    forget()
    return tmp_path / "cache"


@pytest.fixture
def jobs(monkeypatch):
    """What the compiler's process is asked to do."""
    asked, request = [], compiler_process._request

    def spy(job, *args, **kwargs):
        asked.append(job)
        return request(job, *args, **kwargs)

    monkeypatch.setattr(compiler_process, "_request", spy)
    return asked


def forget():
    """As in a new process."""
    programs._built.clear()
    spirv_cache._results.clear()


def is_cpu():
    return not open_queue().caps.is_gpu


def value_of(source=SET, options="-DVALUE=1"):
    x = dpnp.zeros(1, dtype="i4")
    sp.Kernel(source, options=options)(x, gws=1)
    return int(x[0])


@pytest.mark.parametrize("trusted", [True, False])
def test_build_kernel(trusted, jobs):
    queue = open_queue()
    kernel = queue.build(Program(SET, "set", "-DVALUE=1", trusted))
    assert queue.build(Program(SET, "set", "-DVALUE=1", trusted)) is kernel
    assert jobs == ([] if trusted else ["to_spirv", "cpu_binary" if is_cpu() else "driver_log"])
    with pytest.raises(sp.BuildError, match="no kernel named 'get'"):
        queue.build(Program(SET, "get", "-DVALUE=1", trusted))
    with pytest.raises(sp.BuildError, match=r"<source>:1:41: error: .* 'VALUE'"):
        queue.build(Program(SET, "set", "", trusted))


def test_what_only_the_driver_refuses_has_its_log():
    # Our front end knows every extension, and no device of Intel's has AMD's.
    source = "kernel void f(global uint *x) { x[0] = amd_bfe(x[0], x[1], x[2]); }"
    with pytest.raises(sp.BuildError, match="could not build f") as caught:
        sp.Kernel(source)(dpnp.zeros(3, dtype="u4"), gws=1)
    assert "amd_bfe" in caught.value.log


def test_warnings_are_not_printed(capfd):
    assert value_of("#warning noise\n" + SET) == 1
    assert capfd.readouterr().err == ""
    with pytest.raises(sp.BuildError, match="noise"):
        value_of("#warning noise\n" + SET, "-DVALUE=1 -Werror")


def test_our_own_source_may_prefetch():
    source = sp.explain(sp.gather, dpnp.empty((1 << 16, 8), dtype="f4"), dpnp.arange(9)).source
    assert ("prefetch_line" in source) == is_cpu()
    assert spirv_cache.spirv_of(open_queue().caps, Program(source, ""))[:4].hex() == "03022307"


@pytest.mark.parametrize(
    ("backend", "is_gpu", "vendor", "expected"),
    [
        ("opencl", True, "Intel(R) Corporation", "-cl-intel-greater-than-4GB-buffer-required"),
        ("level_zero", True, "Intel(R) Corporation", "-ze-opt-greater-than-4GB-buffer-required"),
        ("opencl", False, "Intel(R) Corporation", ""),
        ("opencl", True, "Another", ""),
    ],
)
def test_the_option_for_large_buffers(backend, is_gpu, vendor, expected):
    device = types.SimpleNamespace(
        backend=dpctl.backend_type[backend], is_gpu=is_gpu, vendor=vendor
    )
    target = types.SimpleNamespace(device=device)
    assert programs._driver_options(target, Program(SET, "set"), True) == expected
    assert programs._driver_options(target, Program(SET, "set"), False) == ""


def test_the_disk_cache_is_keyed_on_source_options_and_compiler(jobs, monkeypatch):
    assert value_of() == 1
    forget()
    jobs.clear()
    assert (value_of(), jobs) == (1, [])
    monkeypatch.setattr(frontend, "compiler_identity", lambda: "a newer one")
    assert value_of() == 1
    assert "to_spirv" in jobs
    assert value_of(options="-DVALUE=2") == 2
    assert value_of(SET.replace("VALUE", "-VALUE")) == -1


@pytest.mark.parametrize(
    "include", ['#include "outer.h"', "#define H <outer.h>\n#include H", "#inc\\\r\nlude <outer.h>"]
)
def test_a_changed_or_newly_hidden_header_is_noticed(include, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    second.mkdir()
    (second / "outer.h").write_text("# /* nested */ include <inner.h>")
    for value, folder in enumerate([second, second, first]):
        (folder / "inner.h").write_text(f"#define VALUE {value}")
        assert value_of(f"{include}\n{SET}", f'-I "{first}" -I"{second}"') == value


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-4], lambda b: b[::-1]])
def test_a_corrupt_cache_is_mended(cache, jobs, damage):
    value_of()
    for path in cache.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    for compiles in (True, False):
        forget()
        jobs.clear()
        assert (value_of(), bool(jobs)) == (1, compiles)


def test_a_cache_that_cannot_be_written_is_harmless(cache, monkeypatch):
    cache.write_text("a file where the folder should be")
    assert value_of() == 1
    cache.unlink()

    def refuse(*_):
        raise PermissionError  # chmod would not stop root

    monkeypatch.setattr(os, "replace", refuse)
    assert value_of(options="-DVALUE=2") == 2
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize(("limit", "value"), [("MAX_ENTRIES", 3), ("MAX_BYTES", 3500)])
def test_the_least_recently_used_entries_go(cache, monkeypatch, limit, value):
    monkeypatch.setattr(disk_cache, limit, value)
    names = [disk_cache.entry_name(key) for key in "abcd"]
    for age, name in enumerate(names[:3]):
        disk_cache.store(name, bytes(1000))
        os.utime(cache / name, (age, age))
    (cache / "notes.txt").write_bytes(bytes(9000))
    disk_cache.load(names[0])
    disk_cache.store(names[3], bytes(1000))
    assert {path.name for path in cache.iterdir()} == {names[0], *names[2:], "notes.txt"}


def test_another_users_entry_is_not_read(monkeypatch):
    disk_cache.store(disk_cache.entry_name("a"), b"code")
    assert disk_cache.load(disk_cache.entry_name("a")) == b"code"
    if IS_WINDOWS:
        everyone = ctypes.create_string_buffer(bytes([1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0]))
        monkeypatch.setattr(system, "_token_part", lambda kind: [ctypes.addressof(everyone)])
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert disk_cache.load(disk_cache.entry_name("a")) is None


def test_processes_share_the_cache():
    script = """
from syclprims._runtime.compiler import disk_cache
disk_cache.MAX_ENTRIES = 4
hits = 0
for turn in range(300):
    name, payload = disk_cache.entry_name(str(turn % 6)), bytes([turn % 6]) * 50_000
    disk_cache.store(name, payload)
    found = disk_cache.load(name)
    assert found in (None, payload)
    hits += found == payload
assert hits
"""
    workers = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [worker.wait() for worker in workers] == [0, 0, 0]


def test_a_stuck_compile_is_stopped_and_the_next_one_works(monkeypatch):
    doubling = "".join(f"#define A{n + 1} (A{n} + A{n})\n" for n in range(40))
    with monkeypatch.context() as patch:
        patch.setattr(compiler_process, "TIME_LIMIT_SECONDS", 1)
        with pytest.raises(sp.BuildError, match="stopped after 1 seconds"):
            value_of(f"#define A0 0\n{doubling}#if A40\n#endif")
    assert value_of() == 1


def test_an_interrupt_does_not_leave_its_answer_for_the_next_compile(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    value_of()
    monkeypatch.setattr(compiler_process._child, "_reply", interrupt)
    with pytest.raises(KeyboardInterrupt):
        value_of(options="-DVALUE=2")
    assert value_of(options="-DVALUE=3") == 3


def test_the_compilers_process_is_replaced_when_it_has_grown():
    def serving(value):
        compiler_process.to_spirv(SET, f"-DVALUE={value}", fp64=False, fp16=False)
        return compiler_process._child

    first = serving(1)
    assert serving(2) is first
    first._resident_bytes -= 2 * compiler_process._MOST_GROWTH_BYTES
    assert serving(4) is first
    assert serving(3) is not first
    assert first._process.poll() is not None


def test_the_compilers_process_leaves_the_working_folder_free(tmp_path):
    compiler_process.stop()
    (folder := tmp_path / "work").mkdir()
    with contextlib.chdir(folder):
        assert value_of() == 1
    folder.rmdir()
    assert compiler_process._child.is_usable()
