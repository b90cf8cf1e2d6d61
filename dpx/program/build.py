"""From kernel source or SPIR-V to a program, through a cache in memory and the one on disk."""

import contextlib
import gc
import mmap
import os
import re
import sys
import threading
import time
import weakref
from typing import Any

from dpx._version import __version__
from dpx.caches import Bulk, Cache, holds
from dpx.memory import release_pool
from dpx.program import cache
from dpx.program._routes import ROUTES, SPIRV_ROUTES, Program, Route
from dpx.runtime import DriverCall, SyclContext, SyclDevice, SyclKernel, get_profiler
from dpx.runtime.errors import SyclError, SyclProgramCompilationError, USMAllocationError

# Measured in Intel's CPU driver: a loaded program takes 0.38 MB and four times its binary, and the
# first build 40 MB. A GPU's driver keeps no code generator for each program.
_CPU_PROGRAM_BYTES, _GPU_PROGRAM_BYTES, _BYTES_PER_BINARY_BYTE = 384 << 10, 64 << 10, 4
_LEAST_ROOM, _AMPLE_ROOM = 64 << 20, 256 << 20
_LINES_SHOWN = 5
# Clang's "name:LINE:COLUMN: error", and NVRTC's "name(LINE): error".
_ERROR_LINE = re.compile(r"(?::(\d+):\d+|\((\d+)\)): (?:fatal |catastrophic )?error")
_INCLUDE = re.compile(r"^\s*#\s*include\s*(?!<cuda)", re.MULTILINE)


def clean_source(source: str) -> str:
    """Return source as an editor shows it: no byte order mark, and plain line ends."""
    if not isinstance(source, str):
        raise TypeError(f"kernel source must be a str, got {type(source).__name__}")
    source = source.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not source.strip():
        raise ValueError("the kernel source is empty")
    if "\0" in source:
        raise ValueError(
            "the kernel source holds a NUL character; if the file is UTF-16, read it as that"
        )
    return source


def explain(error: SyclProgramCompilationError, source: str) -> SyclProgramCompilationError:
    """Return `error` with its log, and the source lines that the log blames, in its message."""
    log, lines = error.log.strip(), source.split("\n")
    message = str(error) if log in str(error) else f"{error}\n\n{log}"
    blamed = dict.fromkeys(int(clang or nvrtc) for clang, nvrtc in _ERROR_LINE.findall(log))
    shown = [f"{n:5} | {lines[n - 1]}" for n in blamed if 1 <= n <= len(lines)][:_LINES_SHOWN]
    if shown:
        message += "\n\nIn the source:\n" + "\n".join(shown)
    return SyclProgramCompilationError(message, code=error.code, log=error.log)


def _is_self_contained(source: str, options: str) -> bool:
    """Whether the build can be cached: no key sees that an included file has changed."""
    return not ("include" in source and _INCLUDE.search(source)) and "-include" not in options


def _route(device: SyclDevice) -> Route:
    backend = device.backend.name
    if backend not in ROUTES:
        raise SyclProgramCompilationError(
            f"dpx cannot build kernels for the {backend} backend, only for {', '.join(ROUTES)}"
        )
    return ROUTES[backend]


def _disk_key(device: SyclDevice, route: Route, source: str | bytes, options: str) -> str:
    driver = (device.driver_version, device.version, device.sycl_platform.version, route.version())
    hardware = (device.backend.name, device.name, str(device._intel_device_id))
    fp64 = str(device.has_aspect_fp64)  # Intel's driver can be told to emulate it
    return cache.make_key(__version__, *driver, *hardware, fp64, options, source)


def _has_room(nbytes: int) -> bool:
    try:
        mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE).close()
    except OSError:
        return False
    return True


def _make_room() -> None:
    """A driver's compiler aborts the process when it runs out of memory, as under `ulimit -v`."""
    if _has_room(_AMPLE_ROOM):
        return
    gc.collect()
    release_pool()
    if not _has_room(_LEAST_ROOM):
        raise USMAllocationError(
            f"building a kernel needs {_LEAST_ROOM:,} bytes of host memory, and this process can "
            "get less, even with dpx's pool emptied; drop some arrays, or raise its limit"
        )


def _build(
    context: SyclContext, device: SyclDevice, code: str | bytes, options: str
) -> tuple[Program, int]:
    """Build source, or the bytes of SPIR-V. Return the program, and the size of its binary."""
    start = time.perf_counter()
    _make_room()
    if isinstance(code, str):
        route, source = _route(device), code
    else:
        route, source = SPIRV_ROUTES[device.backend.name], ""
    cacheable = _is_self_contained(source, options)
    key = _disk_key(device, route, code, options)
    if cacheable and (binary := cache.load(key)) is not None:
        with contextlib.suppress(SyclError):
            loaded = route.load(context, device, binary, options)
            return _reported(loaded, "loaded", start, source), len(binary)
    try:
        binary, program = route.compile(context, device, code, options)
        # On the CPU, a program that was compiled here would keep 2.4 MB of the compiler's state.
        if program is None or device.is_cpu:
            program = route.load(context, device, binary, options)
    except SyclProgramCompilationError as error:
        raise explain(error, source) from None
    if cacheable and binary:
        cache.store(key, binary)
    return _reported(program, "compiled", start, source), len(binary)


def _reported(program: Program, verb: str, start: float, source: str) -> Program:
    """DPX_DEBUG=1 names each program that is compiled or loaded, and 2 shows its source too."""
    if (profiler := get_profiler()) is not None:
        kind = "compile" if verb == "compiled" else "load"
        profiler.note(kind, ", ".join(program.kernel_names()), start)
    if (level := os.environ.get("DPX_DEBUG", "")) not in ("", "0"):
        milliseconds = 1e3 * (time.perf_counter() - start)
        line = f"dpx: {verb} {', '.join(program.kernel_names())} in {milliseconds:.1f} ms"
        print(line if level == "1" else f"{line}\n{source}", file=sys.stderr)
    return program


class CachedProgram:
    """A program that is built by the first thread to ask, and makes each of its kernels once."""

    def __init__(self) -> None:
        self._program: Program | None = None
        self._kernels: dict[str, SyclKernel] = {}
        self._lock = threading.Lock()

    def _ensure(
        self, context: SyclContext, device: SyclDevice, code: str | bytes, options: str
    ) -> None:
        # The fork check comes first: in a forked child the lock may be held for ever.
        with DriverCall(), self._lock:
            if self._program is None:
                program, size = _build(context, device, code, options)
                fixed = _CPU_PROGRAM_BYTES if device.is_cpu else _GPU_PROGRAM_BYTES
                self._bulk = Bulk(fixed + _BYTES_PER_BINARY_BYTE * size, program)
                self._program = program

    def kernel_names(self) -> list[str]:
        """Return the names of the kernels."""
        assert self._program is not None
        return self._program.kernel_names()

    def kernel(self, name: str) -> SyclKernel:
        """Return a kernel; KeyError if there is none of that name."""
        assert self._program is not None
        if name not in self._kernels:
            holds(kernel := self._program.kernel(name), self._bulk)
            self._kernels.setdefault(name, kernel)
        return self._kernels[name]


_programs = Cache()
_alive: weakref.WeakValueDictionary[Any, CachedProgram] = weakref.WeakValueDictionary()
_table_lock = threading.Lock()


def build_program(
    context: SyclContext, device: SyclDevice, source: str, options: str = ""
) -> CachedProgram:
    """Return the program for `source`, in the dialect of the device's backend."""
    source = clean_source(source)
    key = context, device, source, options
    if not _is_self_contained(source, options):
        return build_unshared(*key)
    with DriverCall():
        if (program := _programs.get(key)) is None:
            with _table_lock:
                program = _alive.setdefault(key, CachedProgram())
            program._ensure(*key)
            _programs.put(key, program)
    return program


def build_unshared(
    context: SyclContext, device: SyclDevice, code: str | bytes, options: str
) -> CachedProgram:
    """Return a new program for source, or for SPIR-V on an OpenCL or Level Zero device."""
    program = CachedProgram()
    program._ensure(context, device, code, options)
    return program


def source_to_spirv(context: SyclContext, device: SyclDevice, source: str, options: str) -> bytes:
    """Return OpenCL C as SPIR-V, which is the first half of the route to Level Zero."""
    source = clean_source(source)
    try:
        return ROUTES["level_zero"].compile(context, device, source, options)[0]
    except SyclProgramCompilationError as error:
        raise explain(error, source) from None


def build_kernel(
    context: SyclContext, device: SyclDevice, source: str, name: str, options: str = ""
) -> SyclKernel:
    """Return one kernel of `build_program`'s program."""
    return build_program(context, device, source, options).kernel(name)
