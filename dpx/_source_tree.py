"""Makes `import dpx` work inside a clone, whose unbuilt sources shadow the installed package.

Importing this module points the package at the first built copy on sys.path.
"""

import os
import sys


def _is_built(package: str) -> bool:
    return os.path.isfile(os.path.join(package, "runtime", "_built.py"))


def _use_installed_copy(shadow: str) -> None:
    for entry in sys.path:
        package = os.path.abspath(os.path.join(entry, "dpx"))
        if _is_built(package):
            module = sys.modules["dpx"]
            module.__path__[:] = [package]
            module.__file__ = os.path.join(package, "__init__.py")
            return
    raise ImportError(
        f"{shadow} holds dpx's sources, which are not built, and no installed dpx was found. "
        f"Run `pip install {os.path.dirname(shadow)}`"
    )


if not _is_built(os.path.dirname(__file__)):
    _use_installed_copy(os.path.dirname(os.path.abspath(__file__)))
