"""From array operations to kernel source. Pure Python; it needs no device.

Only the names in `__all__` are public; the modules behind them may change.
"""

from dpx.compiler import ir, rules  # noqa: F401 - importing the rules registers them
from dpx.compiler.lowering import LoweringError, register_rule
from dpx.compiler.ops import apply
from dpx.compiler.target import Target

__all__ = ["LoweringError", "Target", "apply", "ir", "register_rule"]
