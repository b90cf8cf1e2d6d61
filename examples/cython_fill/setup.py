"""A Cython extension that uses SYCL's host API: `python setup.py build_ext --inplace`."""

import shlex
import subprocess
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

import dpx

answer = subprocess.check_output([sys.executable, "-m", "dpx", "--includes", "--libs"], text=True)
includes, libs = map(shlex.split, answer.splitlines())
extension = Extension(
    "cython_fill",
    ["cython_fill.pyx"],
    extra_compile_args=["-std=c++17", "-g0", *includes],
    extra_link_args=libs,
)
# Cython finds the .pxd files on sys.path by itself, unless dpx is an editable install.
pxd_path = [str(Path(dpx.__file__).parent.parent)]
setup(
    name="cython_fill", ext_modules=cythonize(extension, include_path=pxd_path, build_dir="build")
)
