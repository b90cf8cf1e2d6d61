# The layers above cimport the runtime from here. _core.pxd documents it.
from dpx.runtime._core cimport *  # no-cython-lint
