"""Rewrite the scalar subset of OpenCL C as CUDA C++, so that one source serves every device.

Lines keep their numbers. What lies outside the subset (vector types, images, pointers to local
memory other than a kernel's own parameters) is left for NVRTC to reject.
"""

from __future__ import annotations

import re

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = re.compile(r"\b(?:__)?kernel\b([^;{]*?\bvoid\s+\w+\s*)\(([^{;]*)\)(\s*)\{")
_LOCAL_PARAMETER = re.compile(r"\b(?:__)?local\s+([^,*]+\*)\s*(?:restrict\s+)?(\w+)")
_WORDS = {
    r"(?:__)?(?:global|private)\b(?=\s+\w)": "",
    r"(?:__)?local\b(?=\s+\w[^*;=]*[;\[])": "__shared__",
    r"(?:__)?constant\b(?=\s+\w[^*;=\[]*\*)(?:\s+const\b)?": "const",
    r"(?:__)?constant\b(?=\s+\w)": "__constant__",
    r"restrict\b": "__restrict__",
}

_IDS = {
    "get_local_id": "threadIdx.{0}",
    "get_local_size": "blockDim.{0}",
    "get_group_id": "blockIdx.{0}",
    "get_num_groups": "gridDim.{0}",
    "get_global_id": "(size_t)blockIdx.{0} * blockDim.{0} + threadIdx.{0}",
    "get_global_size": "(size_t)gridDim.{0} * blockDim.{0}",
}
_ATOMICS = {"xchg": "Exch", "cmpxchg": "CAS"} | {
    name: name.capitalize() for name in ("add", "sub", "min", "max", "and", "or", "xor")
}
_PRELUDE = "\n".join(
    [
        "typedef unsigned char uchar; typedef unsigned short ushort;",
        "typedef unsigned int uint; typedef unsigned long ulong;",
        "extern __shared__ __align__(16) char dpx_local_memory[];",
        "#define barrier(flags) __syncthreads()",
        "#define mad fma",
        "#define INFINITY __int_as_float(0x7f800000)",
        "#define NAN __int_as_float(0x7fc00000)",
        "#define atomic_inc(address) atomicAdd(address, 1)",
        "#define atomic_dec(address) atomicSub(address, 1)",
        *(f"#define atomic_{name} atomic{cuda}" for name, cuda in _ATOMICS.items()),
        *(
            f"inline size_t {name}(uint axis) {{ return axis == 0 ? {value.format('x')} : "
            f"axis == 1 ? {value.format('y')} : {value.format('z')}; }}"
            for name, value in _IDS.items()
        ),
        "#line 1\n",
    ]
)


def without_comments(source: str) -> str:
    """Replace each comment by white space of as many lines."""
    return _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), source)


def _kernel(match: re.Match[str]) -> str:
    """Pass each piece of local memory as an offset into the launch's one dynamic block."""
    head, parameters, space = match.groups()
    pointers = "".join(
        f" {kind} {name} = ({kind})(dpx_local_memory + {name}_offset);"
        for kind, name in _LOCAL_PARAMETER.findall(parameters)
    )
    parameters = _LOCAL_PARAMETER.sub(r"unsigned \2_offset", parameters)
    return f'extern "C" __global__{head}({parameters}){space}{{{pointers}'


def as_cuda(source: str) -> str:
    """Return CUDA C++ for an OpenCL C program. CUDA C++ itself is returned as it is."""
    text = without_comments(source)
    if "__global__" in text:
        return source
    text = _KERNEL.sub(_kernel, text)
    for word, replacement in _WORDS.items():
        text = re.sub(rf"\b{word}", replacement, text)
    return _PRELUDE + text
