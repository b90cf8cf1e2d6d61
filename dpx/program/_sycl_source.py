"""Kernels from SYCL C++ source: the toolchain makes SPIR-V, which the runtime then builds.

The runtime's own compiler for this needs device libraries that its wheels lack, and gives no
binary that could be cached.
"""

import json
import re
import shlex
import string
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePath

from dpx._version import __version__
from dpx.program import _spirv, cache
from dpx.program._program import SyclProgram, create_program_from_spirv, require_queue
from dpx.program.build import clean_source
from dpx.program.toolchain import find_compiler, require_compiler
from dpx.runtime import span
from dpx.runtime.errors import SyclProgramCompilationError

_FLAGS = (
    *("-fsycl", "-fsycl-link", "-fsycl-rtc-mode", "-O2", "-ffp-model=precise"),
    # One module, whose kernels keep the parameters they were declared with.
    *("-fsycl-device-code-split=off", "-fno-sycl-dead-args-optimization"),
    *("-fno-sycl-instrument-device-code", "-fno-sycl-id-queries-fit-in-int"),
    # That pass loads single lanes of the work-item's id, which crashes Intel's driver 22.43.
    *("-mllvm", "-disable-vector-combine"),
    # Leaves the module and its properties in the working folder.
    *("-save-temps", "-save-offload-code=."),
)
_INCLUDED = re.compile(r'^\s*#\s*include\s*(?:"([^"]*)"|<(/[^>]*)>|(\w))', re.MULTILINE)
_BASE64 = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"


def _registered_symbols(properties: str) -> dict[str, str]:
    """Read each registered name's symbol from the file that the compiler's linker writes."""
    symbols = {}
    section = properties.partition("[SYCL/registered kernels]\n")[2].partition("\n[")[0]
    for line in section.splitlines():
        name, _, digits = line.rpartition("=2|")
        # Base 64 with the lowest digit first: a length in bits, in 8 bytes, then the text.
        number = sum(_BASE64.index(digit) << 6 * place for place, digit in enumerate(digits))
        data = number.to_bytes(len(digits), "little")
        symbols[name] = data[8:].rstrip(b"\0").decode()
    return symbols


def _compile(compiler: Path, source: str, headers: dict[str, str], flags: list[str]) -> bytes:
    """Return a line of JSON with the registered names' symbols, followed by the SPIR-V."""
    with tempfile.TemporaryDirectory(prefix="dpx-sycl-") as temporary:
        folder = Path(temporary)
        (folder / "source.cpp").write_text(source, "utf-8")
        for name, text in headers.items():
            (folder / "include" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "include" / name).write_text(text, "utf-8")
        done = subprocess.run(
            [str(compiler), *_FLAGS, "-Iinclude", *flags, "source.cpp", "-o", "source.o"],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        if done.returncode:
            message = f"the SYCL source does not compile\n\n{done.stdout.strip()}"
            raise SyclProgramCompilationError(message, log=done.stdout)
        modules = list(folder.glob("*.spv"))
        if len(modules) != 1:
            raise SyclProgramCompilationError(
                f"the SYCL source gave {len(modules)} SPIR-V modules, not one. Kernels that differ "
                "in the aspects or group sizes they require must be in separate programs"
            )
        symbols = _registered_symbols("".join(file.read_text() for file in folder.glob("*.prop")))
        return json.dumps(symbols).encode() + b"\n" + modules[0].read_bytes()


def _strings(what: str, values: Sequence[str] | None) -> list[str]:
    if values is None:
        return []
    if not isinstance(values, list | tuple) or not all(isinstance(item, str) for item in values):
        raise TypeError(f"{what} must be a list of str, got {values!r}")
    return list(values)


def _header_files(headers: Sequence[tuple[str, str]] | None) -> dict[str, str]:
    files = {}
    for header in headers or ():
        if len(_strings("a header", header)) != 2:
            raise TypeError(f"a header must be a pair of a name and a text, got {header!r}")
        path = PurePath(header[0])
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise ValueError(f"a header's name must be a relative path without '..', got {path}")
        files[header[0]] = header[1]
    return files


def _is_self_contained(source: str, headers: dict[str, str], flags: list[str]) -> bool:
    """Whether the build can be cached: no key sees that a file on disk has changed."""
    names = ["".join(name) for name in _INCLUDED.findall("\n".join([source, *headers.values()]))]
    on_disk = any(flag.startswith(("-I", "-i", "--include", "@")) for flag in flags)
    return not on_disk and all(name in headers for name in names)


def create_program_from_sycl_source(
    q: object,
    source: str,
    headers: Sequence[tuple[str, str]] | None = None,
    registered_names: Sequence[str] | None = None,
    copts: str | Sequence[str] | None = None,
) -> SyclProgram:
    """Build SYCL free-function kernels for a queue on an OpenCL or Level Zero device.

    This needs the compiler from `python -m dpx toolchain`, and takes a few seconds. The result is
    cached on disk, unless it includes files of yours from disk.

    Parameters
    ----------
    q : SyclQueue
    source : str
        Kernels that are `extern "C"` are found by their names.
    headers : list of (str, str), optional
        The name and the text of files that the source may include.
    registered_names : list of str, optional
        Other kernels to make available, such as "algo::add<int>". Templates are instantiated.
    copts : str or list of str, optional
        Compiler options, such as "-DN=4". Paths in them must be absolute.

    Raises
    ------
    SyclProgramCompilationError
        With the compiler's log.
    """
    queue = require_queue(q)
    source, files = clean_source(source), _header_files(headers)
    flags = shlex.split(copts) if isinstance(copts, str) else _strings("copts", copts)
    if names := _strings("registered_names", registered_names):
        pairs = ", ".join(f"{{{json.dumps(name)}, {name}}}" for name in names)
        source += f"\nnamespace {{ [[__sycl_detail__::__registered_kernels__({pairs})]]; }}\n"

    compiler = require_compiler()
    identity = [__version__, str(compiler), compiler.stat().st_mtime_ns]
    key = cache.make_key(json.dumps([*identity, *_FLAGS, flags, files, source]))
    cacheable = _is_self_contained(source, files, flags)
    built = cache.load(key) if cacheable else None
    if built is None:
        with span("compile", "SYCL source"):
            built = _compile(compiler, source, files, flags)
        if cacheable:
            cache.store(key, built)
    symbols, _, module = built.partition(b"\n")
    return create_program_from_spirv(queue, _spirv.with_aliases(module, json.loads(symbols)))


def is_sycl_source_compilation_available() -> bool:
    """Return whether the compiler that SYCL source needs is installed."""
    return find_compiler() is not None
