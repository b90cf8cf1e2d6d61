"""Which runtime a build is for. `make packages` runs the builds themselves."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)
CHOOSE = """
import runpy
runtime = runpy.run_path("tools/build_target.py")["choose_runtime"]()
print(runtime.major, runtime.prefix, *runtime.build_requirements(), "|", *runtime.requirements())
"""
NEEDS_2025 = "intel-sycl-rt>=2025.3.2,<2026 intel-opencl-rt==2025.*"


def add_runtime(prefix, major, version=None):
    """Write the two files by which a runtime is known: a header, and its wheel's metadata."""
    (prefix / "include/sycl").mkdir(parents=True)
    (prefix / "include/sycl/version.hpp").write_text(f"#define __LIBSYCL_MAJOR_VERSION {major}\n")
    if version:
        info = prefix / SITE / f"intel_sycl_rt-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: intel-sycl-rt\nVersion: {version}\n")


@pytest.fixture
def source(tmp_path):
    for name in ("tools/build_target.py", "dpx/runtime/_prefix.py"):
        (tmp_path / "source" / name).parent.mkdir(parents=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name)
    return tmp_path / "source"


@pytest.fixture
def env(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (tmp_path / "env" / SITE / "pip.py").touch()
    return tmp_path / "env"


@pytest.fixture
def choose(source, env):
    """Chooses as under pip's isolation, which hides the environment's packages from the build."""

    def run(**variables):
        command = [env / "bin/python", "-S", "-c", CHOOSE]
        done = subprocess.run(command, cwd=source, env=variables, capture_output=True, text=True)
        return (done.stdout + done.stderr).strip()

    return run


def test_an_empty_environment_gets_the_runtime_that_has_a_compiler(choose, tmp_path):
    assert choose() == f"8 None intel-sycl-rt==2025.3.2 | {NEEDS_2025}"
    add_runtime(tmp_path / "build", 8, "2025.3.2")
    fetched = {"PYTHONPATH": tmp_path / "build" / SITE}
    assert choose(**fetched) == f"8 {tmp_path}/build | {NEEDS_2025}"
    assert "opencl" not in choose(DPX_CPU_RUNTIME="0")


def test_the_installed_runtime_is_followed(choose, env):
    add_runtime(env, 9, "2026.1.2")
    assert choose() == f"9 {env} | intel-sycl-rt>=2026.1.2,<2027 intel-opencl-rt==2026.*"
    assert choose(DPX_RUNTIME="2025") == f"8 None intel-sycl-rt==2025.3.2 | {NEEDS_2025}"


def test_a_runtime_that_is_not_pips_adds_no_requirement(choose, env, tmp_path):
    add_runtime(tmp_path / "own", 9)
    assert choose(DPX_SYCL_ROOT=tmp_path / "own") == f"9 {tmp_path}/own |"
    assert choose(CMPLR_ROOT=tmp_path / "own").endswith(NEEDS_2025)
    add_runtime(env, 8)
    assert choose() == f"8 {env} |"


def test_a_front_end_with_its_own_environment_follows_the_active_one(choose, env, tmp_path):
    venv.create(tmp_path / "active", symlinks=True)
    add_runtime(tmp_path / "active", 9, "2026.0.0")
    path = os.pathsep.join([str(env / "bin"), str(tmp_path / "active/bin")])
    assert choose(PATH=path).startswith("8 None")
    (env / SITE / "pip.py").unlink()
    assert choose(PATH=path).startswith(f"9 {tmp_path}/active")


def test_an_sdist_is_for_one_libsycl(choose, env, source):
    (source / "PKG-INFO").write_text("Name: dpx-sycl\nVersion: 1.0+sycl9\n")
    assert choose().startswith("9 None intel-sycl-rt==2026.0.0 |")
    add_runtime(env, 8, "2025.3.3")
    assert choose().startswith("This sdist is for libsycl.so.9, but the runtime has libsycl.so.8")


def test_what_cannot_be_built_is_refused(choose, env):
    assert "is no release" in choose(DPX_RUNTIME="9")
    assert "set only one" in choose(DPX_RUNTIME="2026", DPX_SYCL_ROOT=env)
    assert "has no include/sycl/version.hpp" in choose(DPX_SYCL_ROOT=env)
    add_runtime(env, 7, "2024.2.1")
    assert "2025.3 or newer, not 2024.2.1" in choose()


@pytest.mark.parametrize(("folder", "tags"), [("pip-req-build-a1b2c3d4", 1), ("pip-projects", 0)])
def test_only_pips_own_clone_is_tagged(source, folder, tags):
    clone = source.rename(source.with_name(folder))
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.check_call([*git, "init", "--quiet"])
    subprocess.check_call([*git, "commit", "--quiet", "--allow-empty", "--message=start"])
    code = "import runpy; runpy.run_path('tools/build_target.py')['keep_out_of_pips_cache']()"
    subprocess.check_call([sys.executable, "-c", code], cwd=clone)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"])
    assert subprocess.check_output([*git, "tag"]) == commit * tags
