"""`make conda`: builds the conda package into dist/conda and runs it in a new environment."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import dpx

ROOT = Path(__file__).parents[2]
CHANNEL = ROOT / "dist/conda"


@pytest.mark.timeout(3600)
def test_the_conda_package_runs_the_demo(workshop, tmp_path):
    version, new = "{}.{}".format(*sys.version_info), tmp_path / "new"
    workshop.run(
        *[workshop.conda(tmp_path / "tools", ["rattler-build"]) / "rattler-build", "build"],
        *["--recipe", ROOT / "conda-recipe", "--channel", "conda-forge", "--output-dir", CHANNEL],
        *["--variant", f"python={version}", "--package-format=conda:3", "--test=skip"],
    )
    specs = [f"dpx-sycl =={dpx.__version__}+sycl8", f"python {version}.*"]
    python = workshop.conda(new, specs, CHANNEL.as_uri()) / "python"
    (record,) = new.glob("conda-meta/dpx-sycl-*.json")
    needs = json.loads(record.read_text())["depends"]
    assert {"intel-sycl-rt >=2025.3.2,<2026.0a0", "intel-opencl-rt 2025.*"} <= set(needs)

    assert "The results agree" in workshop.run(python, "-I", "-m", "dpx", "demo").stdout
    assert f"{new}/lib/libsycl" in workshop.run(python, "-Im", "dpx", "doctor").stdout
    assert Path(workshop.run(python, "-Im", "dpx", "--cmakedir").stdout.strip()).is_dir()
    # pip must not put Intel's wheels over conda's runtime.
    assert "--no-deps" in workshop.run(python, "-Im", "dpx", "new", tmp_path / "starter").stdout
    assert "intel-sycl-rt>=2025.3,<2026" in (tmp_path / "starter/pyproject.toml").read_text()
    shutil.rmtree(new)
