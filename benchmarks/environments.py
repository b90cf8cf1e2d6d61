"""The virtual environments that the peers run in. Each is made when it is first needed."""

import os
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from benchmarks.operations import ROOT


@dataclass(frozen=True)
class Environment:
    """A folder .venv-NAME with some packages. With `extends`, it also sees this one's."""

    name: str
    requirements: tuple[str, ...]
    extends: bool = False

    @property
    def python(self) -> Path:
        """The interpreter, with the requirements installed."""
        folder = ROOT / f".venv-{self.name}"
        python, stamp = folder / "bin" / "python", folder / "requirements.txt"
        wanted = "\n".join(self.requirements) + "\n"
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"installing {', '.join(self.requirements)} in {folder.name}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *self.requirements], check=True)
            if self.extends:
                (site,) = folder.glob("lib/python*/site-packages")
                line = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
                (site / "parent.pth").write_text(line)
            stamp.write_text(wanted)
        return python

    def variables(self) -> dict[str, str]:
        """Return the process environment in which its OpenCL loader finds the CPU runtime."""
        if self.extends:
            return dict(os.environ)
        libraries = self.python.parent.parent / "lib"
        vendors = libraries.parent / "vendors"
        vendors.mkdir(exist_ok=True)
        (vendors / "cpu.icd").write_text(f"{libraries / 'libintelocl.so'}\n")
        return {**os.environ, "OCL_ICD_VENDORS": str(vendors), "LD_LIBRARY_PATH": str(libraries)}


_OPENCL = ("pyopencl", "mako", "intel-opencl-rt==2025.3.2", "intel-cmplr-lib-rt==2025.3.2")
PEERS = Environment("peers", ("numexpr", "numba", "scipy", "jax", *_OPENCL, "matplotlib"))
# dpnp needs the next major version of the SYCL runtime.
DPNP = Environment("dpnp", ("dpnp==0.20.0", "dpctl==0.22.1", "intel-opencl-rt>=2026,<2027"))
NVIDIA = Environment("nvidia", ("cupy-cuda13x", "torch", "nvidia-cuda-nvrtc>=13"), extends=True)
JAX_CUDA = Environment("jax-cuda", ("jax[cuda13]",))

# With these, glibc keeps freed memory and hands it out again, as dpx's pool does.
REUSING = {"MALLOC_MMAP_MAX_": "0", "MALLOC_ARENA_MAX": "1", "MALLOC_TRIM_THRESHOLD_": str(2**40)}

HOMES = {"dpnp": DPNP, **dict.fromkeys(("numexpr", "numba", "jax", "pyopencl"), PEERS)}


def start(
    module: str, *args: object, home: Environment | None = None, **options
) -> subprocess.Popen:
    """Start one of this package's modules, in an environment or else in this one.

    Outside the NVIDIA environment it sees only the CPU device, since the peers run there.
    """
    variables = (home.variables() if home else dict(os.environ)) | options.pop("env", {})
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # what pip installs has bytecode
    if home is not NVIDIA:
        variables["ONEAPI_DEVICE_SELECTOR"] = "opencl:cpu"
    command = [home.python if home else sys.executable, "-m", f"benchmarks.{module}"]
    return subprocess.Popen(
        [*command, *map(str, args)],
        cwd=ROOT,
        env=variables,
        stdout=subprocess.PIPE,
        text=True,
        **options,
    )


def output(module: str, *args: object, **options) -> str:
    """Run one of this package's modules as `start` does, and return what it prints."""
    with start(module, *args, **options) as process:
        text = process.communicate()[0]
    if process.returncode:
        raise RuntimeError(f"benchmarks.{module} failed with status {process.returncode}")
    return text
