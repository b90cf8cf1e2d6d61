"""Why Level Zero refused a module. SYCL drops the driver's log, so the build is made again."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_void_p

from dpx.runtime import loader

_MODULE_DESCRIPTION, _SPIRV = 0x1B, 0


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


def _take_text(ze: ctypes.CDLL, log: c_void_p) -> str:
    if not log:
        return ""
    size = c_size_t()
    ze.zeModuleBuildLogGetString(log, byref(size), None)
    text = ctypes.create_string_buffer(size.value + 1)
    ze.zeModuleBuildLogGetString(log, byref(size), text)
    ze.zeModuleBuildLogDestroy(log)
    return text.value.decode(errors="replace")


def read(context: int, device: int, spirv: bytes, options: str) -> str:
    """Return what the driver says as it compiles and links a module, given its own handles."""
    if (ze := loader.level_zero) is None:
        return ""
    wanted = _Description(_MODULE_DESCRIPTION, None, _SPIRV, len(spirv), spirv, options.encode())
    module, compiled, linked = c_void_p(), c_void_p(), c_void_p()
    where = c_void_p(context), c_void_p(device)
    if ze.zeModuleCreate(*where, byref(wanted), byref(module), byref(compiled)) == 0:
        ze.zeModuleDynamicLink(1, byref(module), byref(linked))
        ze.zeModuleDestroy(module)
    return f"{_take_text(ze, compiled)}\n{_take_text(ze, linked)}".strip()
