"""`make packages`: each way to install the last commit, in a new environment outside the clone.

Every test builds dpx again and installs gigabytes, which is why `make test` leaves them out.
"""

import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from dpx.program.toolchain import require_compiler

ROOT = Path(__file__).parents[2]
BUILD_TOOLS = ["setuptools>=77", "scikit-build", "cmake", "ninja", "cython"]
SHIPPED = [
    *["py.typed", "_capi.pyi", "__init__.pxd", "_capi_types.pxd", "runtime/_core.pyi"],
    *["include/dpx/capi.h", "include/dpx/_capi_api.h", "include/dpx/detail/caster.hpp"],
    *["cmake/dpxConfig.cmake", "cli/template/src/NAME/__init__.py.in"],
]

pytestmark = pytest.mark.timeout(3600)


@pytest.fixture
def python(workshop, tmp_path):
    """Runs the Python of a new environment, in an empty folder, and returns its output."""

    def run(*arguments, **options):
        done = workshop.run(tmp_path / "env/bin/python", *arguments, cwd=tmp_path, **options)
        return done.stdout + done.stderr

    workshop.run(sys.executable, "-m", "venv", tmp_path / "env")
    yield run
    shutil.rmtree(tmp_path / "env")


@pytest.fixture
def clone(workshop, tmp_path):
    workshop.run("git", "clone", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


def requirements(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        lines = archive.read(name).decode().splitlines()
    return " ".join(line for line in lines if line.startswith("Requires-Dist: intel"))


def test_sdist_to_wheel_to_extensions(workshop, python, clone, tmp_path):
    python("-m", "pip", "install", "build")
    python("-m", "build", clone, "--outdir", tmp_path / "dist")  # the wheel is made from the sdist
    shutil.copytree(tmp_path / "dist", ROOT / "dist", dirs_exist_ok=True)
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert {f"dpx/{name}" for name in SHIPPED} <= set(zipfile.ZipFile(wheel).namelist())
    assert "intel-sycl-rt==2025.3.*" in requirements(wheel)

    python("-m", "pip", "install", wheel)
    assert "The results agree" in python("-m", "dpx", "demo")
    for line in python("-m", "dpx", "new", "starter").splitlines():
        if line.startswith("  "):
            output = python(*shlex.split(line)[1:])
    assert "1 passed" in output

    python("-m", "pip", "install", f"{wheel}[test]")
    shutil.rmtree(clone / "dpx")  # so that only the installed package can be found
    python("-m", "pytest", "-n2", clone / "tests/extensions")


def test_git_install_without_the_cpu_runtime(python):
    python("-m", "pip", "install", f"git+{ROOT.as_uri()}", DPX_CPU_RUNTIME="0")
    assert "intel-opencl-rt" not in python("-m", "pip", "list")
    assert "pip install 'intel-opencl-rt==2025.3" in python("-m", "dpx", "doctor", check=False)
    python("-m", "pip", "install", "intel-opencl-rt==2025.3.*")
    assert "The results agree" in python("-m", "dpx", "demo")


def test_runtime_2026(workshop, python, clone, tmp_path):
    python("-m", "pip", "install", "intel-sycl-rt==2026.*", *BUILD_TOOLS)
    python("-m", "pip", "wheel", "--no-build-isolation", "--no-deps", clone)
    (wheel,) = tmp_path.glob("*.whl")
    assert "intel-sycl-rt==2026." in requirements(wheel)
    assert "2025" not in requirements(wheel)
    python("-m", "pip", "install", wheel)
    assert "The results agree" in python("-m", "dpx", "demo")

    # Built for 2025, and it finds that libsycl by its run path.
    older = {"PYTHONPATH": str(workshop.example("array_mod")), "check": False}
    refusal = python("-c", "import dpx, array_mod", **older)
    assert "built for libsycl.so.8, but dpx runs on libsycl.so.9" in refusal


def test_a_prefix_of_the_users(python, clone):
    root = {"DPX_SYCL_ROOT": str(require_compiler().parent.parent)}
    python("-m", "pip", "install", clone, **root)
    assert "intel-" not in python("-m", "pip", "list")
    assert "The results agree" in python("-m", "dpx", "demo", **root)
