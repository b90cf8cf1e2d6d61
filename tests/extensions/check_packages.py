"""`make packages`: builds the last commit's packages into dist/, and tries each way to install it.

The tests build dpx again and install gigabytes, which is why `make test` leaves them out.
"""

import functools
import hashlib
import json
import re
import shlex
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import dpx
from dpx.program.toolchain import require_compiler

ROOT = Path(__file__).parents[2]
THIS_PYTHON = "{}.{}".format(*sys.version_info)
LIBSYCL = {"2025": 8, "2026": 9}
SHIPPED = [
    *["py.typed", "_capi.pyi", "__init__.pxd", "_capi_types.pxd", "runtime/_core.pyi"],
    *["include/dpx/capi.h", "include/dpx/_capi_api.h", "include/dpx/detail/caster.hpp"],
    *["cmake/dpxConfig.cmake", "cmake/import_check.py.in", "cli/template/src/NAME/__init__.py.in"],
]
TEST_TOOLS = ["pytest", "pytest-timeout", "pytest-xdist", "hypothesis", "scipy"]
CLIENTS = ["scikit-learn", "xarray", "einops", "matplotlib"]  # which the array tests import
# Each native module and the tracer, whose code depends most on the version of Python.
TESTS_OF_A_PYTHON = ["runtime/test_queue.py", "memory", "tensor/test_ndarray.py", "tracing"]

pytestmark = pytest.mark.timeout(5400)


class Environment:
    """A new virtual environment. Calling it runs its Python in an empty folder, for the output."""

    def __init__(self, workshop, folder, python=sys.executable):
        self.workshop, self.folder = workshop, folder
        self.prefix = folder / "env"
        workshop.run(python, "-m", "venv", self.prefix)

    def __call__(self, *arguments, **options):
        done = self.workshop.run(self.prefix / "bin/python", *arguments, cwd=self.folder, **options)
        return done.stdout + done.stderr

    def install(self, *arguments, **options):
        return self("-m", "pip", "install", *arguments, **options)

    def packages(self):
        listed = self("-m", "pip", "list", "--format=freeze")
        return dict(re.findall(r"^([\w.-]+)==(\S+)$", listed, re.MULTILINE))

    def runs_the_demo(self, **options):
        return "The results agree" in self("-m", "dpx", "demo", **options)


@pytest.fixture
def python(workshop, tmp_path):
    environment = Environment(workshop, tmp_path)
    yield environment
    shutil.rmtree(environment.prefix)


@pytest.fixture(scope="module")
def clone(workshop):
    workshop.run("git", "clone", ROOT, workshop.root / "clone")
    return workshop.root / "clone"


@pytest.fixture(scope="module")
def interpreter(workshop):
    """Returns conda-forge's Python of a version such as 3.14, or 3.14t for no GIL."""

    @functools.cache
    def get(version):
        if version == THIS_PYTHON:
            return sys.executable
        abi = f"python_abi {version.rstrip('t')}.* *_cp{version.replace('.', '')}"
        spec = f"python {version.rstrip('t')}.*"
        return workshop.conda(workshop.root / f"python{version}", [spec, abi]) / "python"

    return get


@pytest.fixture(scope="module")
def package(workshop, clone):
    """Builds a package into dist/, or takes it from an earlier run on the same sources."""
    listing = workshop.run("git", "ls-tree", "HEAD", cwd=clone).stdout
    sources = re.sub(r".*\t(benchmarks|docs|examples|tests)\n", "", listing)
    kept = ROOT / "build/packages" / hashlib.sha256(sources.encode()).hexdigest()[:12]
    for folder in (kept, ROOT / "dist"):
        folder.mkdir(parents=True, exist_ok=True)

    def get(name, build):
        (built,) = type(workshop)(kept).once(name, build).glob("dpx_sycl-*")
        return Path(shutil.copy(built, ROOT / "dist"))

    return get


@pytest.fixture(scope="module")
def sdist(workshop, package, clone):
    """Returns a year's sdist."""

    def build(year, out):
        tools = Environment(workshop, workshop.root / f"sdist-{year}")
        tools.install("build")
        tools("-m", "build", "--sdist", "--outdir", out, clone, DPX_RUNTIME=year)

    return functools.cache(lambda year: package(f"sdist-{year}", functools.partial(build, year)))


@pytest.fixture(scope="module")
def wheel(workshop, package, sdist, interpreter):
    """Returns the manylinux wheel for a year's runtime and a Python, made from the sdist."""

    @functools.cache
    def get(year, version=THIS_PYTHON):
        def build(out):
            folder = workshop.root / f"source-{year}-{version}"
            with tarfile.open(sdist(year)) as archive:
                archive.extractall(folder, filter="data")
            options = ["--out", out, "--python", interpreter(version)]
            command = [sys.executable, "-m", "dpx", "wheel", *folder.iterdir(), *options]
            workshop.run(*command, DPX_RUNTIME=year)

        return package(f"wheel-{year}-{version}", build)

    return get


@pytest.fixture(scope="module")
def author(workshop, wheel):
    """An environment with the 2025 wheel, in which the starter was written."""
    environment = Environment(workshop, workshop.root / "author")
    environment.install(wheel("2025"))
    environment.printed = environment("-m", "dpx", "new", "starter")
    yield environment
    shutil.rmtree(environment.prefix)


@pytest.fixture(scope="module")
def starter_wheel(author):
    author(*shlex.split(author.printed.partition("others, run: ")[2])[1:])
    (built,) = author.folder.glob("starter/dist/*")
    return built


def requirements(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        lines = re.findall(
            r"^Requires-Dist: (intel\S*?)([<>=].*)", archive.read(name).decode(), re.M
        )
    return {name: set(versions.split(",")) for name, versions in lines}


def assert_portable(workshop, wheel, folder, libsycl):
    """It suits glibc 2.28, holds no library but its modules, and names no folder to look in."""
    assert re.search(r"manylinux_2_(1\d|2[0-8])_x86_64", wheel.name)
    zipfile.ZipFile(wheel).extractall(folder)
    libraries = [path for path in folder.rglob("*") if ".so" in path.suffixes]
    assert all(".cpython-" in path.name for path in libraries)
    dynamic = workshop.run("readelf", "-d", *libraries).stdout
    assert set(re.findall(r"\[(libsycl.*)\]", dynamic)) == {f"libsycl.so.{libsycl}"}
    assert not re.search("RPATH|RUNPATH", dynamic)


@pytest.mark.parametrize(("year", "oldest"), [("2025", "2025.3.2"), ("2026", "2026.0.0")])
def test_a_wheel_names_its_libsycl_and_takes_later_runtimes(
    workshop, wheel, tmp_path, year, oldest
):
    assert wheel(year).name.startswith(f"dpx_sycl-{dpx.__version__}+sycl{LIBSYCL[year]}-")
    assert_portable(workshop, wheel(year), tmp_path, LIBSYCL[year])
    assert [name for name in SHIPPED if not (tmp_path / "dpx" / name).exists()] == []
    assert requirements(wheel(year)) == {
        "intel-sycl-rt": {f">={oldest}", f"<{int(year) + 1}"},
        "intel-opencl-rt": {f"=={year}.*"},
    }


def test_the_starter_builds_with_the_printed_commands(author):
    assert author.runs_the_demo()
    for line in author.printed.splitlines():
        if line.startswith("  "):
            output = author(*shlex.split(line)[1:])
    assert "1 passed" in output


def test_an_extensions_wheel_runs_with_no_compiler(
    workshop, python, wheel, starter_wheel, tmp_path
):
    assert_portable(workshop, starter_wheel, tmp_path / "unpacked", 8)
    assert requirements(starter_wheel) == {"intel-sycl-rt": {">=2025.3", "<2026"}}
    bare = {"PATH": str(python.prefix / "bin"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    bare |= {"DPX_TOOLCHAIN": "", "DPX_CACHE_DIR": str(tmp_path / "kernels")}
    python.install(starter_wheel, PATH=bare["PATH"])
    assert "but dpx is missing" in python("-c", "import starter", check=False, **bare)

    python.install(wheel("2025"), f"{starter_wheel}[dpx]", PATH=bare["PATH"])
    assert "no SYCL compiler" in python("-m", "dpx", "--compiler", check=False, **bare)
    code = (
        "import starter, numpy as np; x = np.float32([1, 2]); print(starter.axpy(2, x, x).tolist())"
    )
    assert python("-c", code, **bare) == "[3.0, 6.0]\n"


def test_beside_dpnp_on_2026(workshop, python, clone, wheel, starter_wheel):
    python.install("dpctl==0.22.1", "dpnp==0.20.0")
    before = python.packages()
    python.install(f"{clone}[dpctl]")
    assert python.packages().items() >= before.items()
    assert python.packages()["dpx-sycl"].endswith("+sycl9")
    assert python.runs_the_demo()

    # The tests run on the wheel, which was built for the year's first runtime.
    python.install("--force-reinstall", "--no-deps", wheel("2026"))
    python.install(f"{wheel('2026')}[cuda]", *TEST_TOOLS, *CLIENTS)
    assert python.packages().items() >= before.items()
    folders = [clone / "tests" / name for name in ("runtime", "memory", "engine", "tensor")]
    print(python("-m", "pytest", "-q", "-n2", *folders).splitlines()[-1])

    python.install("--no-deps", starter_wheel)
    refusal = python("-c", "import starter", check=False)
    assert "needs dpx on libsycl.so.8" in refusal and "runs on libsycl.so.9" in refusal
    # This one has no check of its own, and finds the libsycl of 2025 by its run path.
    older = {"PYTHONPATH": str(workshop.example("array_mod")), "check": False}
    refusal = python("-c", "import dpx, array_mod", **older)
    assert "built for libsycl.so.8, but dpx runs on libsycl.so.9" in refusal


def test_a_git_url_follows_each_environment(workshop, python, clone, sdist, wheel, tmp_path):
    commit = workshop.run("git", "rev-parse", "HEAD", cwd=clone).stdout.strip()
    pinned = f"dpx-sycl @ git+{clone.as_uri()}@{commit}"  # the form whose wheel pip would keep
    python.install("--upgrade", "pip")  # an old one takes no file URL in that form
    python.install(pinned, DPX_CPU_RUNTIME="0")
    assert python.packages()["dpx-sycl"].endswith("+sycl8")
    assert "intel-opencl-rt" not in python.packages()
    assert "pip install 'intel-opencl-rt==2025.3" in python("-m", "dpx", "doctor", check=False)
    python.install("intel-opencl-rt==2025.3.*")
    assert python.runs_the_demo()

    python("-m", "pip", "uninstall", "--yes", "dpx-sycl", "intel-opencl-rt", "tbb")
    python.install("intel-sycl-rt==2026.0.0")
    before = python.packages()
    python.install("--dry-run", "--report", tmp_path / "report", pinned)
    report = json.loads((tmp_path / "report").read_text())["install"]
    planned = {item["metadata"]["name"]: item["metadata"]["version"] for item in report}
    assert planned["dpx-sycl"].endswith("+sycl9")
    assert not planned.keys() & before.keys()
    assert "This sdist is for libsycl.so.8" in python.install(sdist("2025"), check=False)

    python.install(wheel("2026"))
    assert python.packages().items() >= before.items()
    assert python.runs_the_demo()


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "3.14", "3.14t"])
def test_each_python(workshop, clone, wheel, interpreter, tmp_path, version):
    python = Environment(workshop, tmp_path, interpreter(version))
    python.install("--only-binary=:all:", wheel("2025", version), *TEST_TOOLS)
    assert python.runs_the_demo()
    tests = [clone / "tests" / name for name in TESTS_OF_A_PYTHON]
    print(python("-m", "pytest", "-q", "-n2", *tests).splitlines()[-1])
    if version.endswith("t"):
        assert "True" in python("-c", "import dpx, sys; print(sys._is_gil_enabled())")
        refusal = python("-Xgil=0", "-c", "import dpx", check=False)
        assert "ImportError: dpx needs the GIL" in refusal
    shutil.rmtree(python.prefix)


def test_a_prefix_of_the_users(python, clone):
    root = {"DPX_SYCL_ROOT": str(require_compiler().parent.parent)}
    python.install(clone, **root)
    assert not [name for name in python.packages() if name.startswith("intel")]
    assert python.runs_the_demo(**root)
    assert "--no-deps" in python("-m", "dpx", "new", "starter", **root)


def test_extensions_build_against_the_wheel(author, clone, wheel):
    author.install(f"{wheel('2025')}[test]")
    print(author("-m", "pytest", "-q", "-n2", clone / "tests/extensions").splitlines()[-1])
