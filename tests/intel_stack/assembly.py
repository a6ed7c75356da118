"""Compiles a program for an Intel GPU with ocloc, and reads what the compiler dumps."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from intel_stack.driver import OCLOC
from support.intel_gpus import INTEL_GPUS

from syclprims._runtime.compiler import frontend

# A family's name would have ocloc compile for each of its members.
_TARGETS = {"dg2": "dg2-g10", "mtl": "mtl-h", "lnl": "lnl-m", "bmg": "bmg-g21", "ptl": "ptl-h"}

_BLOCK = re.compile(r"^// (B\d+):.*Succs:\{(.*)\}", re.MULTILINE)
# tgllp: the counts of 32-byte registers that a message sends and receives.
_SEND = re.compile(
    r"send\.dc[01] \((?P<lanes>8|16)\|M0\).* 0x\w{6}(?P<surface>\w\w) .*"
    r"wr:\d+\+(?P<sent>\d+), rd:(?P<received>\d+); (?P<kind>[^/]*(?:read|write)[^/]*)"
)
_LOCAL_MEMORY_SURFACE = "FE"
# Later GPUs: the bits in an element, and the elements for each lane.
# ptl names the operation in a comment, after the number of lanes.
_LOAD_STORE = re.compile(
    r"^(?=.*\((?:8|16|32)\|M0\)).*?(load|store)\.ugm\.d(\d+)(?:u32)?(?:x(\d+))?\.(a\d\d)",
    re.MULTILINE,
)


class Access(NamedTuple):
    """One instruction on global memory. `size` is the bytes that each work-item moves."""

    is_store: bool
    size: int
    address_bits: int


class Compiled(NamedTuple):
    """`accesses` are those within a loop."""

    scratch_bytes: int
    accesses: list[Access]
    divides_64: bool
    uses_double: bool
    text: str

    def faults(self, loads=(), stores=(), double=False, large_buffers=False):
        """`loads` and `stores` give the least size of each access that a loop must make."""
        found = []
        if self.scratch_bytes:
            found.append(f"spills: {self.scratch_bytes} bytes of scratch or private memory")
        for is_store, least in ((False, loads), (True, stores)):
            sizes = sorted((a.size for a in self.accesses if a.is_store == is_store), reverse=True)
            wanted = sorted(least, reverse=True)
            if len(sizes) < len(wanted) or any(map(int.__lt__, sizes, wanted)):
                found.append(f"narrow {'stores' if is_store else 'loads'}: {sizes} for {wanted}")
        if self.divides_64:
            found.append("64-bit division")
        if self.uses_double and not double:
            found.append("double")
        if large_buffers and any(access.address_bits < 64 for access in self.accesses):
            found.append("32-bit addresses")
        return found


def compile_for(device, source, options=""):
    caps = INTEL_GPUS[device]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.spv").write_bytes(frontend.to_spirv(source, fp64=caps.fp64, fp16=caps.fp16))
        command = ["compile", "-spirv_input", "-file", "in.spv", "-device"]
        done = subprocess.run(
            [OCLOC, *command, _TARGETS.get(device, device), "-options", options],
            cwd=folder,
            env=os.environ | {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": name},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        (properties,) = (path.read_text() for path in folder.glob("*.zeinfo"))
        # A kernel that spills is compiled again, and the name of that attempt sorts first.
        # The compiler may list a kernel of its own first.
        width = re.search(r"(?s)- name: +(?!Intel_| ).*?simd_size: +(\d+)", properties)[1]
        assembly = min(folder.glob(f"*_simd{width}_entry_*.asm")).read_text()
        code = "\n".join(
            line.partition(";")[0]
            for path in folder.glob("*_optimized.ll")
            for line in path.read_text().splitlines()
            if line.startswith("  ")
        )
    assert "ret void" in code, "the compiler dumped no optimized code"
    scratch = re.findall(r"(?:spill|private)_size: +(\d+)", properties)
    return Compiled(
        scratch_bytes=sum(map(int, scratch)),
        accesses=[access for block in _looping_blocks(assembly) for access in _accesses(block)],
        divides_64=bool(
            re.search(r"\b[su](div|rem)( exact)? i64|__precompiled_[su](div|mod)", code)
        ),
        uses_double=bool(re.search(r"\bdouble\b", code)),
        text=assembly,
    )


def _looping_blocks(assembly):
    """The text of each basic block from which there is a way back to itself."""
    _, *fields = _BLOCK.split(assembly)
    names, texts = fields[::3], fields[2::3]
    successors = {
        name: set(re.findall(r"B\d+", text)) for name, text in zip(names, fields[1::3], strict=True)
    }
    for name, text in zip(names, texts, strict=True):
        reached, frontier = set(), successors[name]
        while frontier:
            reached |= frontier
            frontier = set().union(*(successors[block] for block in frontier)) - reached
        if name in reached:
            yield text


def _accesses(block):
    for send in _SEND.finditer(block):
        if send["surface"] != _LOCAL_MEMORY_SURFACE:
            kind, registers = send["kind"], int(send["sent"]) + int(send["received"])
            narrow = re.search(r"\b(8|16)b\b", kind)
            size = int(narrow[1]) // 8 if narrow else 32 * registers // int(send["lanes"])
            yield Access("write" in kind, size, 64 if "a64" in kind else 32)
    for verb, bits, count, address in _LOAD_STORE.findall(block):
        yield Access(verb == "store", int(bits) // 8 * int(count or 1), int(address[1:]))
