"""Builds dpx with CMake against the SYCL runtime that it finds, and requires that same runtime.

pip's isolated build brings the runtime named in pyproject.toml. For another release, install it
and pass --no-build-isolation. For a DPC++ of your own, set DPX_SYCL_ROOT to the folder with its
include/ and lib/, both here and when running; then no runtime is required from an index.
DPX_CPU_RUNTIME=0 leaves the CPU runtime out of the requirements.
"""

import importlib.metadata
import os
import runpy

from setuptools import find_namespace_packages
from skbuild import setup

find_prefix = runpy.run_path("dpx/runtime/_prefix.py")["find"]
prefix = find_prefix("include", "sycl", "version.hpp")
if prefix is None:
    raise SystemExit("SYCL's headers were not found: install intel-sycl-rt, or set DPX_SYCL_ROOT")

requirements = ["numpy>=2.1", "py-rattler>=0.26"]  # the second for `python -m dpx toolchain`
cmake_args = [f"-DDPX_SYCL_ROOT={prefix}"]
wheel = next(iter(importlib.metadata.distributions(name="intel-sycl-rt")), None)
if wheel is not None and not os.environ.get("DPX_SYCL_ROOT"):
    release = ".".join(wheel.version.split(".")[:2]) + ".*"
    cmake_args.append(f"-DDPX_RUNTIME_RELEASE={release}")
    requirements.append(f"intel-sycl-rt=={release},>={wheel.version}")
    if os.environ.get("DPX_CPU_RUNTIME") != "0":
        requirements.append(f"intel-opencl-rt=={release},>={wheel.version}")

# Here and not in pyproject.toml: before 1.0, scikit-build places what CMake installs by these.
packages = find_namespace_packages(
    include=["dpx", "dpx.*"], exclude=["dpx.include*", "dpx.cli.template*", "*.__pycache__"]
)
package_data = {package: ["*.pxd", "*.pyi"] for package in packages}
package_data["dpx"] += ["py.typed", "cmake/*"]
package_data["dpx"] += [f"cli/template/{'*/' * depth}*.in" for depth in range(3)]

setup(
    packages=packages,
    package_data=package_data,
    include_package_data=False,
    install_requires=requirements,
    cmake_args=cmake_args,
)
