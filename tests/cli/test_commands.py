"""`python -m dpx`, but for `new` and the build flags, which tests/extensions puts to use."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import dpx
import dpx.tensor as dpt
from dpx.cli import _doctor, main
from dpx.program import toolchain
from dpx.runtime import SYCL_VERSION


def command(*arguments, **environment):
    return subprocess.run(
        [sys.executable, "-m", "dpx", *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


def test_devices(capsys):
    assert main(["devices"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [dpx.SyclDevice(line.split()[0]) for line in lines] == dpx.get_devices()
    (default,) = (line for line in lines if line.endswith("(default)"))
    assert dpx.SyclDevice(default.split()[0]) == dpx.SyclDevice()


def test_doctor(capsys):
    assert main(["doctor"]) == 0
    shown = capsys.readouterr().out
    assert f"{dpx.SyclDevice().filter_string}: ran" in shown
    assert f"libsycl.so.{SYCL_VERSION[0]}" in shown
    assert str(toolchain.require_compiler()) in shown


@pytest.mark.parametrize("name", ["devices", "doctor", "demo"])
def test_without_a_device_the_commands_say_why(name):
    done = command(name, ONEAPI_DEVICE_SELECTOR="!*:*")
    assert done.returncode == 1
    assert "ONEAPI_DEVICE_SELECTOR" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert "There is no CPU device" not in done.stdout


@pytest.mark.parametrize(
    ("vendor", "kind", "remedy"),
    [
        ("0x8086", "0x030000", "intel-opencl-icd"),
        ("0x10de", "0x030200", "libur_adapter_cuda"),
        ("0x8086", "0x060000", None),
    ],
)
def test_doctor_names_the_driver_of_an_unlisted_gpu(monkeypatch, tmp_path, vendor, kind, remedy):
    (tmp_path / "slot").mkdir()
    (tmp_path / "slot/vendor").write_text(vendor + "\n")
    (tmp_path / "slot/class").write_text(kind + "\n")
    monkeypatch.setattr(_doctor, "_PCI_DEVICES", tmp_path)
    monkeypatch.delenv("ONEAPI_DEVICE_SELECTOR", raising=False)
    advice = " ".join(_doctor._advice([]))
    assert "intel-opencl-rt" in advice
    assert remedy in advice if remedy else "GPU" not in advice


def test_demo_fails_on_a_wrong_result(capsys, monkeypatch):
    assert main(["demo"]) == 0
    assert "agree" in capsys.readouterr().out
    monkeypatch.setattr(dpt, "asnumpy", lambda x: [0])
    assert main(["demo"]) == 1


def test_cache(tmp_path):
    (tmp_path / "notes.txt").write_text("not a kernel")
    cache = {"DPX_CACHE_DIR": str(tmp_path)}
    assert command("doctor", **cache).returncode == 0
    shown = command("cache", **cache).stdout
    assert str(tmp_path) in shown
    assert ": 0 kernels" not in shown
    assert ": 0 kernels" in command("cache", "clear", **cache).stdout
    assert (tmp_path / "notes.txt").exists()


def test_flags_print_in_the_order_asked(capsys):
    assert main(["--cmakedir", "--includes"]) == 0
    cmakedir, includes = capsys.readouterr().out.splitlines()
    assert Path(cmakedir, "dpxConfig.cmake").exists()
    assert dpx.get_include() in includes


def test_toolchain_prints_only_the_compiler(capsys):
    assert main(["toolchain"]) == 0
    assert capsys.readouterr().out == f"{toolchain.require_compiler()}\n"


def test_toolchain_leaves_a_folder_of_other_files_alone(capsys, monkeypatch, tmp_path):
    (tmp_path / "mine").touch()
    monkeypatch.setenv("DPX_TOOLCHAIN", str(tmp_path))
    assert main(["--compiler"]) == 1
    assert "python -m dpx toolchain" in capsys.readouterr().err
    assert main(["toolchain"]) == 1
    assert "holds other files" in capsys.readouterr().err
    assert os.listdir(tmp_path) == ["mine"]


def test_a_broken_off_install_is_not_used_and_is_resumed(capsys, monkeypatch, tmp_path):
    def download(prefix, report):
        for name in ("bin/icpx", f"lib/libsycl.so.{SYCL_VERSION[0]}"):
            (prefix / name).parent.mkdir(exist_ok=True)
            (prefix / name).touch()
        if failures:
            raise failures.pop()

    failures = [OSError("No space left on device")]
    monkeypatch.setenv("DPX_TOOLCHAIN", str(tmp_path))
    monkeypatch.setattr(toolchain, "_download", download)
    assert main(["toolchain"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert toolchain.find_compiler() is None
    assert main(["toolchain"]) == 0
    assert toolchain.find_compiler() == tmp_path / "bin/icpx"
