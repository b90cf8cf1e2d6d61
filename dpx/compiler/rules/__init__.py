"""The lowering rules, a module for each family. Importing a module registers its rules.

`loops` is imported by what stages them, so that eager calls do without it.
"""

from dpx.compiler.rules import basic, elementwise, indexing, matmul, reductions, sorting  # noqa: F401
