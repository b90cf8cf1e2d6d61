"""The setuptools route to an extension with SYCL kernels: `python setup.py build_ext --inplace`."""

import os
import shlex
import subprocess
import sys

import pybind11
from setuptools import Extension, setup

answer = subprocess.check_output(
    [sys.executable, "-m", "dpx", "--compiler", "--includes", "--libs"], text=True
)
compiler, includes, libs = answer.splitlines()
os.environ["CC"] = os.environ["CXX"] = shlex.quote(compiler)
os.environ["LDSHARED"] = os.environ["LDCXXSHARED"] = shlex.join([compiler, "-shared"])

# By default icpx uses fast maths and limits a range to 2^31 items.
sycl = ["-fsycl", "-fp-model=precise", "-fno-sycl-id-queries-fit-in-int"]
# Debian 12's GPU driver crashes on what this pass makes of a kernel.
sycl += ["-Xarch_device", "-mllvm=-disable-vector-combine"]

setup(
    name="array_mod",
    py_modules=[],
    ext_modules=[
        Extension(
            "array_mod",
            ["array_mod.cpp"],
            include_dirs=[pybind11.get_include()],
            extra_compile_args=[*sycl, "-fvisibility=hidden", "-g0", *shlex.split(includes)],
            extra_link_args=["-fsycl", *shlex.split(libs)],
        )
    ],
)
