"""Builds dpx with CMake against the SYCL runtime of the environment that it is installed into.

DPX_RUNTIME=2026 takes that release from an index instead, whatever is installed. For a DPC++ of
your own, set DPX_SYCL_ROOT to the folder with its include/ and lib/, both here and when running.
DPX_CPU_RUNTIME=0 leaves the CPU runtime out of the requirements.
"""

import runpy
import sysconfig

from setuptools import find_namespace_packages
from skbuild import setup

target = runpy.run_path("tools/build_target.py")
runtime = target["choose_runtime"]()
target["keep_out_of_pips_cache"]()

requirements = ["numpy>=2.1", *runtime.requirements()]
if not sysconfig.get_config_var("Py_GIL_DISABLED"):  # for which it has no wheel
    requirements.append("py-rattler>=0.26")  # for `python -m dpx toolchain`

# Here and not in pyproject.toml: before 1.0, scikit-build places what CMake installs by these.
packages = find_namespace_packages(
    include=["dpx", "dpx.*"], exclude=["dpx.include*", "dpx.cli.template*", "*.__pycache__"]
)
package_data = {package: ["*.pxd", "*.pyi"] for package in packages}
package_data["dpx"] += ["py.typed", "cmake/*"]
package_data["dpx"] += [f"cli/template/{'*/' * depth}*.in" for depth in range(3)]

setup(
    version=f"{runpy.run_path('dpx/_version.py')['__version__']}+sycl{runtime.major}",
    packages=packages,
    package_data=package_data,
    include_package_data=False,
    install_requires=requirements,
    setup_requires=runtime.build_requirements(),
    cmake_args=runtime.cmake_arguments(),
)
