"""`python -m dpx new` and the CMake package."""

import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import dpx
from dpx.cli import main


def test_the_starter_builds_with_the_printed_command_and_passes_its_test(workshop, tmp_path):
    printed = workshop.run(sys.executable, "-m", "dpx", "new", tmp_path / "a b/my-kernels").stdout
    install, test = (shlex.split(line) for line in printed.splitlines() if line.startswith("  "))
    # Leave this environment as it is; `make packages` runs the command as it stands.
    site = tmp_path / "site"
    workshop.run(*[word for word in install if word != "pytest"], "--no-deps", "--target", site)
    assert "1 passed" in workshop.run(*test, "-o", f"pythonpath={site}").stdout
    (module,) = site.glob("my_kernels/*.so")
    assert not re.search("RPATH|RUNPATH", workshop.run("readelf", "-d", module).stdout)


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
    ],
    ids=["version", "no compiler", "wrong compiler"],
)
def test_cmake_says_what_is_wrong(workshop, tmp_path, lines, environment, message):
    start = "cmake_minimum_required(VERSION 3.22)\nproject(p LANGUAGES NONE)\n"
    (tmp_path / "CMakeLists.txt").write_text(start + lines)
    (cmakedir,) = workshop.flags("--cmakedir")
    command = ["cmake", f"-Ddpx_DIR={cmakedir}", f"-DPython_EXECUTABLE={sys.executable}", "."]
    done = workshop.run(*command, cwd=tmp_path, check=False, **environment)
    assert done.returncode != 0
    assert message in " ".join(done.stderr.split())
