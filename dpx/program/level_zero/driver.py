"""The calls of Level Zero that SYCL has no way to make. Handles are the driver's own."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_void_p

from dpx.runtime import loader
from dpx.runtime.errors import SyclError

_MODULE_DESCRIPTION, _KERNEL_DESCRIPTION = 0x1B, 0x1D
_SPIRV, _NATIVE = 0, 1


class _Description(ctypes.Structure):
    _fields_ = [
        ("type", c_uint32),
        ("next", c_void_p),
        ("format", c_uint32),
        ("size", c_size_t),
        ("module", c_char_p),
        ("options", c_char_p),
        ("constants", c_void_p),
    ]


class _KernelDescription(ctypes.Structure):
    _fields_ = [("type", c_uint32), ("next", c_void_p), ("flags", c_uint32), ("name", c_char_p)]


def _call(name: str, *arguments: object) -> None:
    if loader.level_zero is None:
        raise SyclError("Level Zero's loader, libze_loader.so.1, did not load")
    if status := getattr(loader.level_zero, name)(*arguments):
        raise SyclError(f"{name} failed with Level Zero error {status:#x}")


def machine_code_of(module: int) -> bytes:
    """Return what the driver compiled a module to."""
    size = c_size_t()
    _call("zeModuleGetNativeBinary", c_void_p(module), byref(size), None)
    code = ctypes.create_string_buffer(size.value)
    _call("zeModuleGetNativeBinary", c_void_p(module), byref(size), code)
    return code.raw


def create_module(context: int, device: int, code: bytes) -> int:
    """Return a new module with that machine code."""
    wanted = _Description(_MODULE_DESCRIPTION, None, _NATIVE, len(code), code, b"")
    module = c_void_p()
    _call("zeModuleCreate", c_void_p(context), c_void_p(device), byref(wanted), byref(module), None)
    return module.value or 0


def create_kernel(module: int, name: str) -> int:
    """Return a new kernel of a module."""
    wanted, kernel = _KernelDescription(_KERNEL_DESCRIPTION, None, 0, name.encode()), c_void_p()
    _call("zeKernelCreate", c_void_p(module), byref(wanted), byref(kernel))
    return kernel.value or 0


def _take_text(ze: ctypes.CDLL, log: c_void_p) -> str:
    if not log:
        return ""
    size = c_size_t()
    ze.zeModuleBuildLogGetString(log, byref(size), None)
    text = ctypes.create_string_buffer(size.value + 1)
    ze.zeModuleBuildLogGetString(log, byref(size), text)
    ze.zeModuleBuildLogDestroy(log)
    return text.value.decode(errors="replace")


def build_log(context: int, device: int, spirv: bytes, options: str) -> str:
    """Return what the driver says as it builds a module again, since SYCL drops the log."""
    if (ze := loader.level_zero) is None:
        return ""
    wanted = _Description(_MODULE_DESCRIPTION, None, _SPIRV, len(spirv), spirv, options.encode())
    module, compiled, linked = c_void_p(), c_void_p(), c_void_p()
    where = c_void_p(context), c_void_p(device)
    if ze.zeModuleCreate(*where, byref(wanted), byref(module), byref(compiled)) == 0:
        ze.zeModuleDynamicLink(1, byref(module), byref(linked))
        ze.zeModuleDestroy(module)
    return f"{_take_text(ze, compiled)}\n{_take_text(ze, linked)}".strip()
