"""The route from SPIR-V on Level Zero: SYCL builds it, and the driver's machine code is saved."""

import json

from dpx.program import _native
from dpx.runtime import Parameter, SyclContext, SyclDevice


def compile(
    context: SyclContext, device: SyclDevice, spirv: bytes, options: str
) -> tuple[bytes, _native.BundleProgram]:
    """Build SPIR-V; return the signatures, on one line, with the machine code; and the program."""
    program = _native.program_from_spirv(context, device, spirv, options)
    return json.dumps(program.signatures).encode() + b"\n" + program.machine_code(), program


def load(
    context: SyclContext, device: SyclDevice, saved: bytes, options: str
) -> _native.BundleProgram:
    """Make a program from the bytes that `compile` returned."""
    line, _, code = saved.partition(b"\n")
    signatures = {
        name: tuple(Parameter(*row) for row in rows) for name, rows in json.loads(line).items()
    }
    return _native.program_from_machine_code(context, device, code, signatures)
