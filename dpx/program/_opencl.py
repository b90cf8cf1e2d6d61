"""Builds OpenCL C and SPIR-V with the OpenCL driver. ctypes lets go of the GIL in every call."""

import contextlib
import ctypes
import functools
import json
import os
import re
import weakref
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from dpx.program import _native, _spirv
from dpx.program.build_thread import on_build_thread
from dpx.runtime import DriverCall, Parameter, SyclContext, SyclDevice, SyclKernel, loader
from dpx.runtime.errors import SyclError, SyclProgramCompilationError

_PROGRAM_DEVICES, _BINARY_SIZES, _BINARIES, _KERNEL_NAMES = 0x1163, 0x1165, 0x1166, 0x1168
_BUILD_LOG, _NUM_ARGS = 0x1183, 0x1191
_ARG_SPACE, _ARG_TYPE, _ARG_QUALIFIERS = 0x1196, 0x1198, 0x1199
_SPACES = {0x119B: "global", 0x119C: "local", 0x119D: "global", 0x119E: "value"}
_CONSTANT_SPACE, _CONST = 0x119D, 1
_INVALID_BUILD_OPTIONS = -43
_DTYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8"}
_DTYPES |= {"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8"}
_DTYPES |= {"half": "f2", "float": "f4", "double": "f8"}


def _function(name: str) -> Any:
    if loader.opencl is None:
        raise SyclError("an OpenCL device needs libOpenCL.so.1, which did not load")
    return getattr(loader.opencl, name)


def _check(name: str, status: int) -> None:
    if status:
        raise SyclError(f"{name} failed with OpenCL error {status}")


def _create(name: str, *arguments: object) -> c_void_p:
    function, status = _function(name), c_int()
    function.restype = c_void_p
    handle = function(*arguments, byref(status))
    _check(name, status.value)
    return c_void_p(handle)


def _query(name: str, *arguments: object) -> bytes:
    function, size = _function(name), c_size_t()
    _check(name, function(*arguments, c_size_t(0), None, byref(size)))
    answer = ctypes.create_string_buffer(size.value or 1)
    _check(name, function(*arguments, size, answer, None))
    return answer.raw


def _text(answer: bytes) -> str:
    return answer.rstrip(b"\0").decode(errors="replace")


@functools.cache
def _handles(context: SyclContext, device: SyclDevice) -> tuple[c_void_p, c_void_p]:
    cl_context, cl_device = _native.opencl_handles(context, device)
    return c_void_p(cl_context), c_void_p(cl_device)


@functools.cache
def _context_of(device: SyclDevice) -> SyclContext:
    return SyclContext([device])


def _parameter(kernel: c_void_p, index: int) -> Parameter:
    space, type_name, qualifiers = (
        _query("clGetKernelArgInfo", kernel, c_uint(index), key)
        for key in (_ARG_SPACE, _ARG_TYPE, _ARG_QUALIFIERS)
    )
    address = int.from_bytes(space, "little")
    const = address == _CONSTANT_SPACE or bool(qualifiers[0] & _CONST)
    spelled = re.fullmatch(r"([a-z]+)(\d*)\s*\*?", _text(type_name))
    dtype = _DTYPES.get(spelled[1]) if spelled else None
    if _SPACES[address] != "value" or not (spelled and dtype):
        return Parameter(_SPACES[address], dtype, None, const)
    lanes = int(spelled[2] or 1)
    size = int(dtype[1:]) * (4 if lanes == 3 else lanes)
    return Parameter("value", dtype if lanes == 1 else None, size)


def _release(handle: c_void_p, process: int) -> None:
    if os.getpid() == process:
        _function("clReleaseProgram")(handle)


class OpenCLProgram:
    """A `cl_program`, built for one device."""

    def __init__(
        self, context: SyclContext, device: SyclDevice, handle: c_void_p, options: str
    ) -> None:
        self._context, self._device, self._handle = context, device, handle
        self.signatures: dict[str, tuple[Parameter, ...]] = {}
        weakref.finalize(self, _release, handle, os.getpid()).atexit = False
        cl_device = _handles(context, device)[1]
        flags = f"{options} -cl-kernel-arg-info".encode()
        build = functools.partial(
            _function("clBuildProgram"), handle, 1, byref(cl_device), flags, None, None
        )
        status = on_build_thread(build) if device.is_cpu else build()
        if status:
            log = _text(_query("clGetProgramBuildInfo", handle, cl_device, _BUILD_LOG))
            cause = f"OpenCL error {status}"
            if status == _INVALID_BUILD_OPTIONS:
                cause = f"the options {options!r} are not valid"
            raise SyclProgramCompilationError(
                f"the program does not build for {device.name} ({cause})", log=log
            )

    def kernel_names(self) -> list[str]:
        """Return the names of the program's kernels."""
        return list(self.signatures)

    def kernel(self, name: str) -> SyclKernel:
        """Return a kernel; KeyError if there is none of that name."""
        parameters = self.signatures[name]
        with DriverCall(), self._open_kernel(name) as handle:
            kernel = _native.wrap_opencl_kernel(handle.value or 0, self._context, self._device)
        kernel._parameters = parameters
        return kernel

    @contextlib.contextmanager
    def _open_kernel(self, name: str) -> Iterator[c_void_p]:
        handle = _create("clCreateKernel", self._handle, name.encode())
        try:
            yield handle
        finally:
            _function("clReleaseKernel")(handle)

    def read_signatures(self) -> None:
        """Ask the driver for the kernels' parameters, which it knows only when given source."""
        try:
            names = _text(_query("clGetProgramInfo", self._handle, _KERNEL_NAMES))
        except SyclError:  # the CPU driver's way to say that there are none
            names = ""
        if not names:
            raise SyclProgramCompilationError("the source has no function marked `kernel`")
        for name in filter(None, names.split(";")):
            with self._open_kernel(name) as handle:
                count = int.from_bytes(_query("clGetKernelInfo", handle, _NUM_ARGS), "little")
                self.signatures[name] = tuple(_parameter(handle, i) for i in range(count))

    def binary(self) -> bytes:
        """Return the driver's binary."""
        devices, sizes = (
            memoryview(_query("clGetProgramInfo", self._handle, key)).cast("Q").tolist()
            for key in (_PROGRAM_DEVICES, _BINARY_SIZES)
        )
        buffers = [ctypes.create_string_buffer(size) for size in sizes]
        pointers = (c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
        size = c_size_t(ctypes.sizeof(pointers))
        status = _function("clGetProgramInfo")(self._handle, _BINARIES, size, pointers, None)
        _check("clGetProgramInfo", status)
        cl_device = _handles(self._context, self._device)[1].value
        return buffers[devices.index(cl_device) if cl_device in devices else 0].raw


def compile(
    context: SyclContext, device: SyclDevice, source: str, options: str
) -> tuple[bytes, OpenCLProgram | None]:
    """Build source; return the signatures, on one line, with the binary; and the program."""
    if device.is_gpu and context.get_devices() != [device]:
        # Intel's driver describes a program from source by its context's first device alone.
        return compile(_context_of(device), device, source, options)[0], None
    text = c_char_p(source.encode())
    handle = _create(
        "clCreateProgramWithSource", _handles(context, device)[0], 1, byref(text), None
    )
    program = OpenCLProgram(context, device, handle, options)
    program.read_signatures()
    return _saved(program), program


def compile_spirv(
    context: SyclContext, device: SyclDevice, module: bytes, options: str
) -> tuple[bytes, OpenCLProgram]:
    """Do as `compile` does, from SPIR-V."""
    signatures, cl_context = _spirv.signatures(module), _handles(context, device)[0]
    try:
        handle = _create("clCreateProgramWithIL", cl_context, module, c_size_t(len(module)))
    except SyclError as error:
        raise SyclProgramCompilationError(
            f"the SPIR-V module does not build for {device.name}: {error}", log=str(error)
        ) from None
    program = OpenCLProgram(context, device, handle, options)
    program.signatures = signatures
    return _saved(program), program


def _saved(program: OpenCLProgram) -> bytes:
    return json.dumps(program.signatures).encode() + b"\n" + program.binary()


def load(context: SyclContext, device: SyclDevice, saved: bytes, options: str) -> OpenCLProgram:
    """Make a program from the bytes that `compile` returned."""
    signatures, _, binary = saved.partition(b"\n")
    cl_context, cl_device = _handles(context, device)
    size, data = c_size_t(len(binary)), c_char_p(binary)
    handle = _create(
        "clCreateProgramWithBinary", cl_context, 1, byref(cl_device), byref(size), byref(data), None
    )
    program = OpenCLProgram(context, device, handle, options)
    for name, rows in json.loads(signatures).items():
        program.signatures[name] = tuple(Parameter(*row) for row in rows)
    return program


def version() -> str:
    """Return the settings, beyond the driver's version, that change what its compiler makes."""
    prefixes = ("CL_CONFIG_", "IGC_")
    return repr(sorted(item for item in os.environ.items() if item[0].startswith(prefixes)))
