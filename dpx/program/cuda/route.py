"""The route to NVIDIA GPUs: source to a cubin with NVRTC, and that to kernels with the driver."""

from __future__ import annotations

import functools
import json
import re
import shlex
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from dpx.program.cuda import driver, nvrtc
from dpx.program.cuda.from_opencl import as_cuda, without_comments
from dpx.program.cuda.kernel import CudaKernel, ordinal
from dpx.runtime import Parameter, SyclContext, SyclDevice

# OpenCL's options that mean something to NVRTC. The other -cl- options ask for what CUDA does
# anyway, or only grant a licence.
_OPTIONS = {"-cl-fast-relaxed-math": "--use_fast_math", "-cl-denorms-are-zero": "--ftz=true"}
_NO_CONTRACTION = re.compile(r"^\s*#\s*pragma\s+(?:OPENCL|STDC)\s+FP_CONTRACT\s+OFF", re.MULTILINE)

_SIGNATURE = re.compile(r"(\w+)\s*\(([^(){};]*)\)\s*\{")
_STRUCT = re.compile(r"\bstruct\s+(\w+)|\}\s*(\w+)\s*;")
_QUALIFIERS = re.compile(r"\b_*(?:const|constant|volatile|restrict|global|local|private)_*\b|\*")
_INTEGERS = {"char": 1, "short": 2, "int": 4, "long": 8, "long long": 8}
_DTYPES = {
    "float": "f4",
    "double": "f8",
    "unsigned": "u4",
    **{name: f"i{size}" for name, size in _INTEGERS.items()},
    **{u + name: f"u{size}" for name, size in _INTEGERS.items() for u in ("u", "unsigned ")},
}

# Numbers of the driver's function attributes.
_MOST_ITEMS, _STATIC_SHARED, _PRIVATE_BYTES, _MOST_DYNAMIC_SHARED = 0, 1, 3, 8


def _compiler() -> nvrtc.Nvrtc:
    return nvrtc.load(driver.major_version())


def version() -> str:
    """Return what identifies the compiler."""
    return f"NVRTC {_compiler().version}"


def architecture(device: SyclDevice) -> int:
    """Return a device's compute capability: 90 for 9.0."""
    number = ordinal(device)
    major, minor = (driver.query(c_int, "cuDeviceGetAttribute", a, number).value for a in (75, 76))
    return int(10 * major + minor)


def to_image(nvrtc: nvrtc.Nvrtc, source: str, architecture: int, options: str = "") -> bytes:
    """Compile CUDA C++ or scalar OpenCL C, with the options of either."""
    flags = [_OPTIONS.get(flag, flag) for flag in shlex.split(options)]
    flags = [flag for flag in flags if not flag.startswith("-cl-")]
    if _NO_CONTRACTION.search(source):  # NVRTC has an option for it, and ignores the pragma
        flags.append("--fmad=false")
    return nvrtc.compile(as_cuda(source), architecture, flags)


def _declared(text: str, structs: set[str]) -> Parameter:
    """Read one parameter's declaration. Only built-in types and `structs` are known."""
    words = _QUALIFIERS.sub(" ", text).split()[:-1]
    dtype = _DTYPES.get(" ".join(words))
    if "*" not in text:
        return Parameter("value", dtype) if dtype or structs.intersection(words) else Parameter()
    pointee = text.rsplit("*", 1)[0]
    space = "local" if re.search(r"\b_*local\b", pointee) else "global"
    const = bool(re.search(r"\b_*const(?:ant)?\b", pointee))
    return Parameter(space, None if "*" in pointee else dtype, None, const)


def signatures(source: str) -> dict[str, list[Parameter]]:
    """Return what each function's text says of its parameters; the driver knows only sizes."""
    source = without_comments(source)
    structs = {tag or typedef for tag, typedef in _STRUCT.findall(source)}
    return {
        name: [_declared(text, structs) for text in parameters.split(",") if text.strip()]
        for name, parameters in _SIGNATURE.findall(source)
    }


def compile(
    context: SyclContext, device: SyclDevice, source: str, options: str
) -> tuple[bytes, None]:
    """Return the signatures and the machine code, as one string of bytes."""
    image = to_image(_compiler(), source, architecture(device), options)
    return json.dumps(signatures(source)).encode() + b"\0" + image, None


@functools.cache
def _functions(number: int, image: bytes) -> dict[str, c_void_p]:
    """Load an image, once and for good: SYCL may still hold launches that it has not made."""
    with driver.on_device(number):
        module = driver.query(c_void_p, "cuModuleLoadData", image)
        count = driver.query(c_uint, "cuModuleGetFunctionCount", module).value
        found = (c_void_p * count)()
        if count:
            driver.call("cuModuleEnumerateFunctions", found, count, module)
        names = [driver.query(c_char_p, "cuFuncGetName", c_void_p(f)).value for f in found]
        return {n.decode(): driver.query(c_void_p, "cuModuleGetFunction", module, n) for n in names}


def _layout(function: c_void_p, count: int | None) -> list[tuple[int, int]]:
    """Return the offset and size of each parameter.

    Without `count` the end is found by a call that fails, which compute-sanitizer reports.
    """
    layout: list[tuple[int, int]] = []
    offset, size = c_size_t(), c_size_t()
    describe = driver.library().cuFuncGetParamInfo
    while len(layout) != count:
        if describe(function, c_size_t(len(layout)), byref(offset), byref(size)):
            break
        layout.append((offset.value, size.value))
    return layout


class CUDAProgram:
    """The kernels of one binary from `compile`."""

    def __init__(self, context: SyclContext, device: SyclDevice, binary: bytes, options: str):
        header, image = binary.split(b"\0", 1)
        self._context, self._device, self._ordinal = context, device, ordinal(device)
        self._signatures: dict[str, list[Any]] = json.loads(header)
        self._functions = _functions(self._ordinal, image)

    def kernel_names(self) -> list[str]:
        """Return the kernels' names."""
        return sorted(self._functions)

    def kernel(self, name: str) -> CudaKernel:
        """Return a kernel, or raise KeyError."""
        function: Any = self._functions[name]
        declared = self._signatures.get(name, [])
        is_plain = declared and all(space for space, *_ in declared)
        with driver.on_device(self._ordinal):
            layout = _layout(function, len(declared) if is_plain else None)
            items, static, private = (
                driver.query(c_int, "cuFuncGetAttribute", attribute, function).value
                for attribute in (_MOST_ITEMS, _STATIC_SHARED, _PRIVATE_BYTES)
            )
            dynamic = self._device.local_mem_size - static
            driver.call("cuFuncSetAttribute", function, _MOST_DYNAMIC_SHARED, dynamic)
        if len(declared) != len(layout):  # a macro or a template hid them
            declared = [Parameter()] * len(layout)
        parameters = [
            Parameter(space, dtype, size if space in ("value", None) else None, const)
            for (space, dtype, _, const), (_, size) in zip(declared, layout, strict=True)
        ]
        limits = items, dynamic, private
        return CudaKernel._make(
            self._context, self._device, name, function.value, layout, parameters, limits
        )
