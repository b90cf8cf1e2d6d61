"""CUDA C++ to a cubin, through NVIDIA's run-time compiler. It needs no GPU and no driver.

The library is optional and large, so it is loaded when first needed: from NVIDIA's wheel if that is
installed, else from the system or from the toolkit at CUDA_HOME.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

from dpx.runtime.errors import SyclProgramCompilationError

INSTALL_HINT = (
    "Install it with `pip install nvidia-cuda-nvrtc` (for a CUDA 12 driver, "
    "nvidia-cuda-nvrtc-cu12), or set CUDA_HOME to a CUDA toolkit."
)
_WHEEL_FOLDERS = {13: "nvidia/cu13/lib", 12: "nvidia/{}/lib"}


def candidates(library: str, wheel: str, newest: int) -> Iterator[str]:
    """Yield the files that may be one of CUDA's libraries, up to a major version."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64")
    for major, wheel_folder in _WHEEL_FOLDERS.items():
        if major <= newest:
            name = f"lib{library}.so.{major}"
            folders = [*(Path(entry, wheel_folder.format(wheel)) for entry in sys.path), toolkit]
            yield from (str(folder / name) for folder in folders if (folder / name).is_file())
            yield name


class Nvrtc:
    """The loaded library."""

    def __init__(self, path: str) -> None:
        self._library = library = ctypes.CDLL(path)
        library.nvrtcGetErrorString.restype = c_char_p
        major, minor = c_int(), c_int()
        library.nvrtcVersion(byref(major), byref(minor))
        self.version = f"{major.value}.{minor.value}"
        # Since 12.9 NVRTC starts the driver for a cache of its own, and dpx has one already.
        self._flags = ["-default-device"] + ["-no-cache"] * ((major.value, minor.value) >= (12, 9))
        # NVRTC opens its other half by bare name, which fails outside the loader's search path.
        for builtins in Path(path).parent.glob(f"libnvrtc-builtins.so.{self.version}"):
            ctypes.CDLL(str(builtins))

    def _architectures(self) -> list[int]:
        count = c_int()
        self._library.nvrtcGetNumSupportedArchs(byref(count))
        found = (c_int * count.value)()
        self._library.nvrtcGetSupportedArchs(found)
        return list(found)

    def _output(self, program: c_void_p, what: str) -> bytes:
        size = c_size_t()
        getattr(self._library, f"nvrtcGet{what}Size")(program, byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(self._library, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    def compile(self, source: str, architecture: int, options: Sequence[str] = ()) -> bytes:
        """Compile for a compute capability (90 for 9.0).

        The result is a cubin, or PTX for the driver to finish if the GPU is newer than NVRTC.
        """
        known = self._architectures()
        nearest = max((a for a in known if a <= architecture), default=None)
        if nearest is None:
            raise SyclProgramCompilationError(
                f"NVRTC {self.version} compiles for sm_{min(known)} and newer, and this GPU is "
                f"sm_{architecture}. Install nvidia-cuda-nvrtc-cu12 in its place."
            )
        kind, output = ("sm", "CUBIN") if nearest == architecture else ("compute", "PTX")
        flags = [f"-arch={kind}_{nearest}", *self._flags, *options]
        argv = (c_char_p * len(flags))(*(flag.encode() for flag in flags))
        library, program = self._library, c_void_p()
        status = library.nvrtcCreateProgram(
            byref(program), source.encode(), b"source", 0, None, None
        )
        try:
            status = status or library.nvrtcCompileProgram(program, len(flags), argv)
            if status:
                raise SyclProgramCompilationError(
                    f"NVRTC could not compile the program for sm_{architecture} "
                    f"({library.nvrtcGetErrorString(status).decode()})",
                    log=self._output(program, "ProgramLog").decode(errors="replace").strip("\0\n"),
                )
            return self._output(program, output)
        finally:
            library.nvrtcDestroyProgram(byref(program))


@functools.cache
def load(newest: int = max(_WHEEL_FOLDERS)) -> Nvrtc:
    """Load the newest NVRTC whose major version is at most `newest`, which is the driver's."""
    for candidate in candidates("nvrtc", "cuda_nvrtc", newest):
        try:
            return Nvrtc(candidate)
        except OSError:
            continue
    raise SyclProgramCompilationError(
        f"Building a kernel for an NVIDIA GPU needs the NVRTC library. {INSTALL_HINT}"
    )
