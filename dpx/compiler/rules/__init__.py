"""The lowering rules, a module for each family. Importing a module registers its rules."""

from dpx.compiler.rules import (  # noqa: F401
    basic,
    elementwise,
    indexing,
    loops,
    matmul,
    reductions,
    sorting,
)
