"""Which SYCL runtime a build of dpx is for. setup.py runs this, before dpx can be imported."""

import dataclasses
import importlib.metadata
import importlib.util
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The newest release with a compiler on conda-forge, and the oldest whose headers dpx is tried on.
DEFAULT = "2025.3.2"
OLDEST = (2025, 3)
# Each year's releases share a libsycl: number 8 in 2025, and 9 in 2026.
YEAR_OF_LIBSYCL_0 = 2017


@dataclasses.dataclass
class Runtime:
    """A SYCL runtime to build against."""

    prefix: str | None  # holds include/ and lib/; None while the runtime is yet to be fetched
    version: str | None  # of Intel's wheel; None for conda's runtime, or one of the user's own

    @property
    def release(self) -> tuple[int, int]:
        assert self.version
        year, update, *_ = f"{self.version}.0".split(".")
        return int(year), int(update)

    @property
    def major(self) -> int:
        """The number in libsycl's name."""
        if self.prefix is None:
            return self.release[0] - YEAR_OF_LIBSYCL_0
        header = Path(self.prefix, "include/sycl/version.hpp").read_text()
        return int(re.findall(r"define __LIBSYCL_MAJOR_VERSION (\d+)", header)[0])

    def requirements(self) -> list[str]:
        """What the wheel needs: this runtime, or a later one with the same libsycl."""
        if self.version is None:
            return []
        year = self.release[0]
        needs = [f"intel-sycl-rt>={self.version},<{year + 1}"]
        if os.environ.get("DPX_CPU_RUNTIME") != "0":
            needs.append(f"intel-opencl-rt=={year}.*")  # a driver: any of that year will do
        return needs

    def build_requirements(self) -> list[str]:
        return [] if self.prefix else [f"intel-sycl-rt=={self.version}"]

    def cmake_arguments(self) -> list[str]:
        release = ["-DDPX_RUNTIME_RELEASE={}.{}.*".format(*self.release)] if self.version else []
        return [f"-DDPX_SYCL_ROOT={self.prefix or ''}", *release]


def importable_runtime() -> Runtime | None:
    """Return the runtime that dpx would load in this process."""
    find = runpy.run_path(str(ROOT / "dpx/runtime/_prefix.py"))["find"]
    if (prefix := find("include", "sycl", "version.hpp")) is None:
        return None
    wheel = next(iter(importlib.metadata.distributions(name="intel-sycl-rt")), None)
    return Runtime(prefix, wheel.version if wheel and not os.environ.get("DPX_SYCL_ROOT") else None)


def _ask(python: str) -> tuple[Runtime | None, bool]:
    """Return a Python's runtime and whether it has pip. -E looks past pip's build isolation."""
    # An activated oneAPI is a matter of this shell, and no part of the environment.
    variables = {name: value for name, value in os.environ.items() if name != "CMPLR_ROOT"}
    answer = subprocess.check_output([python, "-E", __file__], env=variables, text=True)
    runtime, has_pip = json.loads(answer.splitlines()[-1])
    return Runtime(*runtime) if runtime else None, has_pip


def installed_runtime() -> Runtime | None:
    """Return the runtime of the environment that dpx is being installed into."""
    runtime, has_pip = _ask(sys.executable)
    if runtime or has_pip:
        return runtime
    # uv and its kin build in an environment of their own. The active one comes next on PATH.
    others = [folder for folder in os.get_exec_path() if folder != os.path.dirname(sys.executable)]
    active = shutil.which("python{}.{}".format(*sys.version_info), path=os.pathsep.join(others))
    return _ask(active)[0] if active else None


def _from_index(version: str) -> Runtime:
    """Return that release. It has a prefix once the front end has fetched it for the build."""
    if not re.fullmatch(r"20\d\d(\.\d+){0,2}", version):
        raise SystemExit(f"DPX_RUNTIME={version} is no release: give one like 2026 or 2026.1.0")
    if version in (DEFAULT[:4], DEFAULT[:6]):
        version = DEFAULT
    version = ".".join(f"{version}.0.0".split(".")[:3])
    here = importable_runtime()
    return here if here and here.version == version else Runtime(None, version)


def _sdist_major() -> int | None:
    """An sdist is for the libsycl in its version, as pip keeps its wheel under that name."""
    info = ROOT / "PKG-INFO"
    label = (
        re.search(r"^Version: .*\+sycl(\d+)$", info.read_text(), re.M) if info.exists() else None
    )
    return int(label[1]) if label else None


def choose_runtime() -> Runtime:
    """Return the runtime that the user named, else the installed one, else the default."""
    named, root, fixed = os.getenv("DPX_RUNTIME"), os.getenv("DPX_SYCL_ROOT"), _sdist_major()
    if named and root:
        raise SystemExit("DPX_RUNTIME and DPX_SYCL_ROOT each name a runtime; set only one")
    runtime = _from_index(named) if named else installed_runtime()
    if runtime is None:
        if root:
            raise SystemExit(f"DPX_SYCL_ROOT={root} has no include/sycl/version.hpp")
        runtime = _from_index(str(YEAR_OF_LIBSYCL_0 + fixed) if fixed else DEFAULT)
    if runtime.version and runtime.release < OLDEST:
        raise SystemExit(
            f"dpx needs intel-sycl-rt {OLDEST[0]}.{OLDEST[1]} or newer, not {runtime.version}. "
            "Install dpx in a new environment, or set DPX_RUNTIME=2025 to let pip upgrade it."
        )
    if fixed and runtime.major != fixed:
        raise SystemExit(
            f"This sdist is for libsycl.so.{fixed}, but the runtime has libsycl.so.{runtime.major}"
            f". Install the sdist or wheel marked +sycl{runtime.major}, or from a clone or git URL."
        )
    return runtime


def keep_out_of_pips_cache() -> None:
    """Stop pip from giving this wheel to another environment, which may have another runtime.

    pip keeps the wheel of a git URL that names a commit, unless a tag has the commit's name. So
    that tag is added to pip's temporary clone, and to no other.
    """
    folders = (ROOT.name, ROOT.parent.name)
    temporary = any(re.fullmatch(r"pip-(req-build|install|wheel)-\w{8}", name) for name in folders)
    if temporary and (ROOT / ".git").is_dir():
        commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
        subprocess.check_call(["git", "update-ref", f"refs/tags/{commit}", "HEAD"], cwd=ROOT)


if __name__ == "__main__":
    found = importable_runtime()
    print(json.dumps([found and dataclasses.astuple(found), bool(importlib.util.find_spec("pip"))]))
