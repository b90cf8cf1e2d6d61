# The layers above cimport memory and the pool from here.
from dpx.memory._memory cimport *  # no-cython-lint
from dpx.memory._pool cimport *  # no-cython-lint
