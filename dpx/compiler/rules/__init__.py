"""The lowering rules, a module for each family. Importing a module registers its rules."""

from dpx.compiler.rules import basic, elementwise, indexing, matmul, reductions, sorting  # noqa: F401
