"""Nested tuples, lists and dicts, as arguments and results come in."""

from collections.abc import Callable, Iterator
from typing import Any


def map_leaves(change: Callable[[Any], Any], tree: Any) -> Any:
    """Return the same containers around `change` of each leaf, visited in order."""
    kind = type(tree)
    if kind is dict:
        return {key: map_leaves(change, item) for key, item in tree.items()}
    if kind is list or kind is tuple:
        return kind([map_leaves(change, item) for item in tree])
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return kind._make([map_leaves(change, item) for item in tree])
    return change(tree)


def mutables(tree: Any) -> Iterator[Any]:
    """Yield the lists and dicts, at every depth."""
    if type(tree) in (dict, list):
        yield tree
    if type(tree) in (dict, list) or isinstance(tree, tuple):
        for item in tree.values() if type(tree) is dict else tree:
            yield from mutables(item)


def leaves(tree: Any) -> list[Any]:
    """Return the leaves in order."""
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found
