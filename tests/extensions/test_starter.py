"""`python -m dpx new` and the CMake package."""

import importlib.metadata
import re
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

import dpx
import dpx.tensor as dpt
from dpx.cli import main
from dpx.runtime import SYCL_VERSION
from dpx.runtime.loader import RELEASE


@pytest.fixture(scope="module")
def starter(workshop):
    """The folder where the starter is installed, and the printed command that tests it."""

    def printed_commands(folder):
        lines = (folder / "printed").read_text().splitlines()
        return [shlex.split(line) for line in lines if line.startswith("  ")][-2:]

    def build(folder):
        done = workshop.run(sys.executable, "-m", "dpx", "new", folder / "a b/my-kernels")
        (folder / "printed").write_text(done.stdout)
        # Leave this environment as it is; `make packages` runs the command as it stands.
        install = [word for word in printed_commands(folder)[0] if word != "pytest"]
        workshop.run(*install, "--no-deps", "--target", folder / "site")

    folder = workshop.once("starter", build)
    return folder / "site", printed_commands(folder)[1]


def test_the_starter_builds_with_the_printed_command_and_passes_its_test(workshop, starter):
    site, test = starter
    for copy in "01":
        done = workshop.run(*test, "-o", f"pythonpath={site}", DPX_COPY_NUMPY=copy)
        assert "1 passed" in done.stdout
    (module,) = site.glob("my_kernels/*.so")
    assert not re.search("RPATH|RUNPATH", workshop.run("readelf", "-d", module).stdout)


def test_the_starter_runs_where_its_dpx_array_is(workshop, starter, second_queue, host_route):
    axpy = workshop.load(starter[0] / "my_kernels", "_kernels").axpy
    host = np.arange(3, dtype=np.float32)
    result = axpy(2, host, dpt.asarray(host, sycl_queue=second_queue))
    assert (result.tolist(), result.sycl_queue) == ([0, 3, 6], second_queue)


@pytest.mark.parametrize("strangers", [False, True], ids=["no dpx", "another project's dpx"])
def test_the_starter_says_that_dpx_is_missing(workshop, starter, tmp_path, strangers):
    if strangers:
        (tmp_path / "dpx").mkdir()
        (tmp_path / "dpx/__init__.py").touch()
    command = [sys.executable, "-S", "-c", "import my_kernels"]
    done = workshop.run(*command, cwd=tmp_path, check=False, PYTHONPATH=str(starter[0]))
    message = done.stderr.splitlines()[-1]
    assert f"my_kernels needs dpx on libsycl.so.{SYCL_VERSION[0]}" in message
    assert "dpx is missing" in message


def test_the_starter_refuses_a_dpx_on_another_libsycl(workshop, starter):
    code = "import dpx._capi; dpx._capi.VERSION = (1, 1, 99); import my_kernels"
    refusal = workshop.python(code, starter[0], check=False).stderr.splitlines()[-1]
    assert refusal.startswith("ImportError: my_kernels needs dpx on")
    assert "this dpx runs on libsycl.so.99" in refusal


def test_the_starter_declares_its_runtime_and_dpx(starter):
    (installed,) = importlib.metadata.distributions(path=[str(starter[0])])
    needs = {need.name: need for need in map(Requirement, installed.requires)}
    assert dpx.__version__ in needs["dpx-sycl"].specifier
    year = int(RELEASE[:4])
    offered = [f"{year - 1}.9", f"{year}.9", f"{year + 1}.0"]
    assert list(needs["intel-sycl-rt"].specifier.filter(offered)) == [f"{year}.9"]


def test_wheel_says_what_is_wrong_before_it_builds(tmp_path, capsys):
    assert main(["wheel", str(tmp_path)]) == 1
    assert "has no pyproject.toml" in capsys.readouterr().err
    (tmp_path / "pyproject.toml").touch()
    assert main(["wheel", str(tmp_path), "--python", "python0.1"]) == 1
    assert "no Python at python0.1" in capsys.readouterr().err


def test_the_starter_asks_no_index_for_dpx(tmp_path):
    assert main(["new", str(tmp_path / "kernels")]) == 0
    settings = tomllib.loads((tmp_path / "kernels/pyproject.toml").read_text())
    wanted = settings["build-system"]["requires"] + settings["project"]["dependencies"]
    assert wanted
    assert not [name for name in wanted if name.lower().startswith("dpx")]


@pytest.mark.parametrize("name", ["1st", "two words", "class", "dpx", "json", "é", "_x"])
def test_names_that_cannot_work_are_refused(tmp_path, capsys, name):
    assert main(["new", str(tmp_path / name)]) == 1
    assert repr(name) in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_existing_files_are_left_alone(tmp_path, capsys):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/pyproject.toml").write_text("mine")
    assert main(["new", str(tmp_path / "mine")]) == 1
    assert "already exists" in capsys.readouterr().err
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["mine"]


def test_the_tutorial_shows_the_starters_code():
    template = Path(dpx.__file__).parent / "cli/template/src/kernels.cpp.in"
    assert template.read_text() in (Path(__file__).parents[2] / "docs/tutorial.md").read_text()


@pytest.mark.parametrize(
    ("lines", "environment", "message"),
    [
        ("find_package(dpx 2 CONFIG REQUIRED)", {}, "version: 1."),
        (
            "find_package(dpx CONFIG REQUIRED COMPONENTS compiler)",
            {"DPX_TOOLCHAIN": "nowhere"},
            "-m dpx toolchain",
        ),
        (
            "enable_language(CXX)\nfind_package(dpx CONFIG REQUIRED)\ndpx_add_sycl_module(m m.cpp)",
            {"CXX": "g++"},
            "g++ cannot compile",
        ),
        (
            "file(WRITE pyproject.toml \"dependencies = ['intel-sycl-rt>=2024.2,<2025']\")\n"
            "find_package(dpx CONFIG REQUIRED)\ndpx_install_import_check(p)",
            {},
            "asks for the runtime of 2024",
        ),
    ],
    ids=["version", "no compiler", "wrong compiler", "wrong runtime"],
)
def test_cmake_says_what_is_wrong(workshop, tmp_path, lines, environment, message):
    start = "cmake_minimum_required(VERSION 3.22)\nproject(p LANGUAGES NONE)\n"
    (tmp_path / "CMakeLists.txt").write_text(start + lines)
    (cmakedir,) = workshop.flags("--cmakedir")
    command = ["cmake", f"-Ddpx_DIR={cmakedir}", f"-DPython_EXECUTABLE={sys.executable}", "."]
    done = workshop.run(*command, cwd=tmp_path, check=False, **environment)
    assert done.returncode != 0
    assert message in " ".join(done.stderr.split())
