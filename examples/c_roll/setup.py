"""A C extension needs only dpx's include folder: `python setup.py build_ext --inplace`."""

from setuptools import Extension, setup

import dpx

extension = Extension("c_roll", ["c_roll.c"], include_dirs=[dpx.get_include()])
setup(name="c_roll", ext_modules=[extension])
