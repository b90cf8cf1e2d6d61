"""`make conda`: builds the conda package into dist/conda and runs it in a new environment."""

import asyncio
import sys
from pathlib import Path

import pytest
import rattler

import dpx

ROOT = Path(__file__).parents[2]
CHANNEL = ROOT / "dist/conda"


def create(prefix, spec, *channels):
    async def solve_and_install():
        here = rattler.VirtualPackage.detect()
        records = await rattler.solve([*channels, "conda-forge"], [spec], virtual_packages=here)
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(solve_and_install())
    return prefix / "bin"


@pytest.mark.timeout(3600)
def test_the_conda_package_runs_the_demo(workshop, tmp_path):
    workshop.run(
        *[create(tmp_path / "tools", "rattler-build") / "rattler-build", "build", "--test=skip"],
        *["--recipe", ROOT / "conda-recipe", "--channel", "conda-forge", "--output-dir", CHANNEL],
        *["--variant", "python={}.{}".format(*sys.version_info), "--package-format=conda:3"],
    )
    python = create(tmp_path / "new", f"dpx-sycl =={dpx.__version__}", CHANNEL.as_uri()) / "python"
    assert "The results agree" in workshop.run(python, "-I", "-m", "dpx", "demo").stdout
    assert f"{tmp_path}/new/lib/libsycl" in workshop.run(python, "-Im", "dpx", "doctor").stdout
    assert Path(workshop.run(python, "-Im", "dpx", "--cmakedir").stdout.strip()).is_dir()
