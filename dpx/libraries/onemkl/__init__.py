"""Finding and loading oneMKL, which dpx is neither built with nor linked to."""

import ctypes
import functools
import importlib
import importlib.util
import os
import struct
from collections.abc import Sequence

from dpx.libraries.onemkl.routines import OneMKL
from dpx.runtime import SYCL_VERSION
from dpx.runtime.loader import RELEASE, runtime_prefix

# By libsycl's major version: those of oneMKL's SYCL and host libraries, which api.hpp describes.
_VERSIONS = {8: (5, 2), 9: (6, 3)}
_BINDING = f"{__name__}._native"


@functools.cache
def load() -> OneMKL:
    """Return the library, or raise an ImportError that says what to install."""
    if SYCL_VERSION[0] not in _VERSIONS:
        raise ImportError(f"dpx does not know the oneMKL of runtime {RELEASE}; upgrade dpx")
    sycl, host = _VERSIONS[SYCL_VERSION[0]]
    names = [f"libmkl_sycl_{part}.so.{sycl}" for part in ("lapack", "dft", "blas")]
    names += [f"libmkl_{part}.so.{host}" for part in ("intel_ilp64", "tbb_thread", "core")]
    folder, binding = runtime_prefix() / "lib", importlib.util.find_spec(_BINDING)
    assert binding is not None and binding.origin is not None
    # One that is not beside the runtime is left to the system's search, as under oneAPI's scripts.
    files = [str(folder / name) if (folder / name).exists() else name for name in names]
    try:
        together = _load_together([*files, binding.origin])
    except OSError as error:
        raise ImportError(
            f"oneMKL did not load ({error}); install dpx's extra [mkl], or run `pip install "
            f"'onemkl-sycl-lapack=={RELEASE}' 'onemkl-sycl-dft=={RELEASE}'`"
        ) from None
    text = ctypes.create_string_buffer(256)
    together.MKL_Get_Version_String(text, len(text))
    version = text.value.decode().partition("Version ")[2].split("-")[0]
    return OneMKL(f"oneMKL {version}", importlib.import_module(_BINDING))


def _load_together(files: Sequence[str]) -> ctypes.CDLL:
    """Load libraries that use each other's symbols without naming each other.

    RTLD_GLOBAL would do that too, but then a SciPy that is imported later might call oneMKL's
    BLAS, whose integers have another size. So this loads an empty ELF file that needs them all.
    """
    load, dynamic, stack, read_write = 1, 2, 0x6474E551, 6
    needed, string_table, symbol_table = 1, 5, 6
    strings, entries = bytes(24), []  # the zeros serve as the table of no symbols
    for file in files:
        entries.append((needed, len(strings)))
        strings += os.fsencode(file) + b"\0"
    first = 64 + 3 * 56  # after the file's header and those of its segments
    last = first + 16 * (len(entries) + 3)
    entries += [(string_table, last), (symbol_table, last), (0, 0)]
    segments = [(load, 0, last + len(strings), 4096), (dynamic, first, last - first, 8)]
    # A shared object for x86-64, with no entry point and no sections.
    image = struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, 0, 0, 64, 56, 3, 0, 0, 0)
    for kind, start, size, alignment in [*segments, (stack, 0, 0, 16)]:
        image += struct.pack("<II6Q", kind, read_write, start, start, start, size, size, alignment)
    image += b"".join(struct.pack("<qQ", *entry) for entry in entries) + strings
    descriptor = os.memfd_create("dpx-onemkl")  # stays open: the loader remembers it by its number
    os.write(descriptor, image)
    return ctypes.CDLL(f"/proc/self/fd/{descriptor}")
