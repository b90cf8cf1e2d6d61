"""The API reference: an entry for each public name, which Sphinx fills from its docstring.

A value that cannot have a docstring is described under "Attributes" in its module's or class's.
"""

import enum
import importlib
import inspect
import re
import sys
from collections import defaultdict
from types import ModuleType
from typing import Any

import numpy as np

MODULES = """dpx dpx.memory dpx.program dpx.tensor dpx.pipeline dpx.block dpx.swizzle dpx.dask
    dpx.utils dpx.compiler""".split()  # and the modules among their names
_LONGEST_PAGE = 100  # names; a larger module gets a page for each of its families


def _title(text: str, rule: str = "=") -> str:
    return f"{text}\n{rule * len(text)}"


def _is_ours(thing: Any) -> bool:
    return (getattr(thing, "__module__", None) or "").split(".")[0] == "dpx"


def _has_docstring(thing: Any) -> bool:
    """Whether it has its own; not its type's, nor the signature that a dataclass is given."""
    text = getattr(thing, "__doc__", None)
    if inspect.isclass(thing):
        return bool(text) and not re.fullmatch(rf"{thing.__name__}\(.*\)", text or "")
    return bool(text) and text != type(thing).__doc__


def _described(*owners: Any) -> set[str]:
    """Return the names under the Attributes headings of some docstrings."""
    texts = (inspect.cleandoc(owner.__doc__ or "") for owner in owners)
    sections = "\n".join(text.partition("Attributes\n----------\n")[2] for text in texts)
    rows = re.findall(r"^\w+(?:, \w+)*(?= :|$)", sections, re.MULTILINE)
    return {name for row in rows for name in row.split(", ")}


def _families(module: ModuleType) -> dict[str, str]:
    """Return, for each name, the private module whose `__all__` brought it."""
    prefix = f"{module.__name__}._"
    parts = {name: part for name, part in sys.modules.items() if name.startswith(prefix)}
    return {x: name for name, part in parts.items() for x in getattr(part, "__all__", ())}


class Reference:
    """The pages so far, and the names that lack a description."""

    def __init__(self) -> None:
        self.pages: dict[str, str] = {}
        self.undocumented: list[str] = []
        self._classes: dict[type, str] = {}  # where each is described, since modules share some

    def add_module(self, module: ModuleType, path: str) -> None:
        """Write the page of the module that users know as `path`, and of those in it."""
        if not module.__doc__:
            self.undocumented.append(path)
        public = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        families = _families(module) if len(public) > _LONGEST_PAGE else {}
        entries, inner, foreign = defaultdict(list), [], []
        for name, thing in public.items():
            if inspect.ismodule(thing) and thing.__name__.startswith("dpx."):
                self.add_module(thing, f"{path}.{name}")
                inner.append(f"{path}.{name}")
            elif _is_numpys(name, thing):
                foreign.append(f".. py:data:: {name}")
            elif name not in _described(module):
                entries[families.get(name)].append(self._entry(path, name, public))
        page = [_title(path), f".. automodule:: {path}", *entries.pop(None, [])]
        for family in sorted(entries, key=str):
            title = str(family).rpartition("._")[2].replace("_", " ").capitalize()
            summary = (sys.modules[str(family)].__doc__ or "").partition("\n")[0]
            inner.append(name := f"{path}.{title.lower().replace(' ', '-')}.family")
            start = [_title(title), f".. currentmodule:: {path}", summary]
            self._write(name, start + entries[family])
        if inner:
            rows = "".join(f"\n   {name}" for name in inner)
            page.insert(2, f".. toctree::\n   :maxdepth: {2 if entries else 1}\n{rows}")
        if foreign:
            page += [_title("From NumPy", "-"), "These are NumPy's own objects.", *foreign]
        self._write(path, page)

    def _write(self, name: str, parts: list[str]) -> None:
        self.pages[f"api/{name}.rst"] = "\n\n".join(parts) + "\n"

    def _entry(self, path: str, name: str, public: dict[str, Any]) -> str:
        thing = public[name]
        usual = getattr(thing, "__name__", name)
        is_alias = usual != name and public.get(usual) is thing
        if inspect.isclass(thing) and not is_alias:
            usual = self._classes.setdefault(thing, f"{path}.{name}")
            is_alias = usual != f"{path}.{name}"
        if is_alias:
            kind = "class" if inspect.isclass(thing) else "function"
            return f".. py:{kind}:: {name}\n\n   Another name for :py:obj:`{usual}`."
        if not callable(thing) and _is_ours(type(thing)) and _has_docstring(type(thing)):
            return f".. autodata:: {name}\n   :no-value:"
        if not (callable(thing) and _has_docstring(thing)):
            self.undocumented.append(f"{path}.{name}")
        if not inspect.isclass(thing):
            return f".. autofunction:: {name}"
        kind = "exception" if issubclass(thing, BaseException) else "class"
        return "\n\n   ".join([f".. auto{kind}:: {name}", *self._members(path, name, thing)])

    def _members(self, path: str, name: str, kind: type) -> list[str]:
        if issubclass(kind, enum.Enum):
            return ["Members: " + ", ".join(f"`{member}`" for member in kind.__members__) + "."]
        bases = [base for base in kind.__mro__ if _is_ours(base)]
        fields = {*getattr(kind, "__dataclass_fields__", ()), *getattr(kind, "_fields", ())}
        members = {member for base in bases for member in vars(base) if member[0] != "_"}
        entries = []
        for member in sorted(members - fields - _described(*bases), key=str.lower):
            versions = [getattr(base, member) for base in bases if member in vars(base)]
            if not any(map(_has_docstring, versions)):
                self.undocumented.append(f"{path}.{name}.{member}")
            value = getattr(kind, member)
            role = "property" if isinstance(value, property) else "attribute"
            entries.append(f".. auto{'method' if callable(value) else role}:: {member}")
        return entries


def _is_numpys(name: str, thing: Any) -> bool:
    theirs = [vars(space).get(name, np) for space in (np, np.linalg, np.random)]
    is_number = isinstance(thing, float)  # its value says which, where its identity does not
    return isinstance(thing, np.dtype) or any(
        thing is x or (is_number and repr(thing) == repr(x)) for x in theirs
    )


def pages() -> tuple[dict[str, str], list[str]]:
    """Return the text of each page by its name, and the public names that nothing describes."""
    reference = Reference()
    for path in MODULES:
        reference.add_module(importlib.import_module(path), path)
    return reference.pages, reference.undocumented
