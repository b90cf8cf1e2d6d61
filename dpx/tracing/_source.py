"""Finds a function's source, shows that it is what runs, and compiles it with the hooks in."""

import __future__

import ast
import copy
import dis
import functools
import inspect
import linecache
import operator
import os
import site
import sys
import sysconfig
import warnings
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from dpx.tracing import _hooks
from dpx.tracing._rewrite import HOOKS, OPERATORS, rewrite
from dpx.tracing.loops.syntax import Excerpt

_FUTURE_FLAGS = __future__.annotations.compiler_flag
_COMPARED = (
    "co_code co_names co_varnames co_freevars co_cellvars co_argcount co_posonlyargcount "
    "co_kwonlyargcount co_exceptiontable"
).split()
_PATHS = sysconfig.get_paths()
_INSTALLED = tuple(
    folder + os.sep
    for folder in (
        *(_PATHS[name] for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)


class CodeFacts(NamedTuple):
    """What is known of a code object.

    Attributes
    ----------
    hooked
        The same code with the hooks in, or None if there is no source for it.
    body
        That source, for a loop that calls the function.
    globals
        The global names that it loads, its inner functions included.
    instructions
        The names of the instructions in it, likewise.
    """

    hooked: CodeType | None
    body: Excerpt | None
    globals: tuple[str, ...]
    instructions: frozenset[str]


_known: dict[int, tuple[Any, CodeFacts]] = {}  # by id, since equal code can be in two files


def is_installed(code: CodeType) -> bool:
    """Tell whether code belongs to Python itself or to an installed package."""
    return code.co_filename.startswith(_INSTALLED) or code.co_filename.startswith("<frozen ")


def is_traceable(function: FunctionType, own_package: str) -> bool:
    """Tell whether a function is the user's: not installed, or in the jit function's package."""
    module = str(function.__globals__.get("__name__"))
    if module.startswith("dpx.cli."):  # the programs that `check` and `tune` run
        return True
    package = module.partition(".")[0]
    is_library = is_installed(function.__code__) and package != own_package
    return not is_library and package not in ("numpy", "dpx")


def is_hooked(code: CodeType) -> bool:
    """Tell whether code came from `facts_of`."""
    return any(constant is _hooks for constant in code.co_consts)


def facts_of(function: FunctionType) -> CodeFacts:
    """Return the facts of a function's code."""
    code = function.__code__
    if (entry := _known.get(key := id(code))) is None:
        steps = [step for part in _with_inner(code) for step in dis.get_instructions(part)]
        names = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
        facts = CodeFacts(*_hooked(function), tuple(names), frozenset(x.opname for x in steps))
        forget = functools.partial(_known.pop, key)
        entry = _known[key] = weakref.ref(code, forget), facts
    return entry[1]


def with_code(
    function: FunctionType, code: CodeType, namespace: dict[str, Any], closure: Any
) -> FunctionType:
    """Return a function with the same name and defaults."""
    made = FunctionType(code, namespace, function.__name__, function.__defaults__, closure)
    made.__kwdefaults__, made.__qualname__ = function.__kwdefaults__, function.__qualname__
    return made


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _text(function: FunctionType) -> str:
    name = function.__code__.co_filename
    if name == "<string>" and sys.argv[:1] == ["-c"] and len(sys.orig_argv) > len(sys.argv):
        return sys.orig_argv[-len(sys.argv)]
    return "".join(linecache.getlines(name, function.__globals__))


@functools.lru_cache(maxsize=8)
def _parsed(text: str) -> tuple[dict[int, list[Any]], list[ast.stmt]]:
    """Return a file's functions by their first lines, and the imports of its global names."""
    functions: dict[int, list[Any]] = {}
    imports: list[ast.stmt] = []
    pending: list[tuple[ast.AST, bool]] = [(ast.parse(text), True)]
    while pending:
        node, is_global = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
            functions.setdefault(first, []).append(node)
        elif is_global and isinstance(node, ast.Import | ast.ImportFrom):
            names = [x.asname or x.name.partition(".")[0] for x in node.names if x.name != "*"]
            imports += (ast.Import([ast.alias(name)]) for name in names)
        is_global &= not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        pending += ((child, is_global) for child in ast.iter_child_nodes(node))
    return functions, imports


def _hooked(function: FunctionType) -> tuple[CodeType | None, Excerpt | None]:
    code = function.__code__
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        return None, None
    with warnings.catch_warnings():  # the user has seen those of the source already
        warnings.simplefilter("ignore")
        try:
            functions, imports = _parsed(_text(function))
            for node in functions.get(code.co_firstlineno, ()):
                # A method call on an imported name compiles differently, and a notebook
                # compiles each statement by itself.
                if any(_is_same(_compiled(node, code, x), code) for x in (imports, [])):
                    changed, file = copy.deepcopy(node), code.co_filename
                    sites = rewrite(changed, _class_around(code), file)
                    constants = {HOOKS: _hooks, OPERATORS: operator, **sites}
                    hooked = _with_constants(_compiled(changed, code, []), constants)
                    if hooked.co_freevars == code.co_freevars:
                        return hooked, Excerpt.of_function(node, file)
        except (SyntaxError, ValueError, RecursionError):
            pass
    return None, None


def _scopes(code: CodeType) -> list[tuple[str, bool]]:
    """Return the name of each scope around code, outermost first, and whether it is a class."""
    parts = code.co_qualname.split(".")
    pairs = zip(parts[:-1], parts[1:], strict=True)
    named = [(name, after) for name, after in pairs if name != "<locals>"]
    return [(name, after != "<locals>" and name.isidentifier()) for name, after in named]


def _class_around(code: CodeType) -> str:
    return next((name for name, is_class in reversed(_scopes(code)) if is_class), "")


def _compiled(node: Any, code: CodeType, imports: list[ast.stmt]) -> CodeType:
    """Compile a function by itself, inside scopes like those that `code` was compiled in."""
    node = copy.copy(node)
    node.decorator_list, node.type_params, node.returns = [], [], None
    node.args = ast.parse(f"def f({_parameters(node.args)}): pass").body[0].args  # type: ignore[attr-defined]
    body: list[Any] = [ast.Expr(node) if isinstance(node, ast.Lambda) else node]
    scopes = _scopes(code)
    has_class = any(is_class for _, is_class in scopes)
    free = [name for name in code.co_freevars if name != "__class__" or not has_class]
    if free and all(is_class for _, is_class in scopes):
        scopes.insert(0, ("outer", False))
    for name, is_class in reversed(scopes):
        scope: Any = ast.parse("class c: pass" if is_class else "def f(): pass").body[0]
        if free and not is_class:
            body.insert(0, ast.Assign([ast.Name(x, ast.Store()) for x in free], ast.Constant(0)))
            free = []
        scope.name, scope.body, body = name, body, [scope]
    module = ast.fix_missing_locations(ast.Module([*imports, *body], []))
    compiled = compile(module, code.co_filename, "exec", code.co_flags & _FUTURE_FLAGS, True)
    for _ in range(len(scopes) + 1):
        compiled = next(x for x in compiled.co_consts if isinstance(x, CodeType))
    return compiled.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def _parameters(arguments: ast.arguments) -> str:
    """Spell parameters without their defaults and annotations, which are no part of the code."""
    names = [x.arg for x in arguments.posonlyargs] + ["/"] * bool(arguments.posonlyargs)
    names += [x.arg for x in arguments.args]
    if arguments.vararg or arguments.kwonlyargs:
        names.append(f"*{arguments.vararg.arg if arguments.vararg else ''}")
    names += [x.arg for x in arguments.kwonlyargs]
    return ", ".join(names + ([f"**{arguments.kwarg.arg}"] if arguments.kwarg else []))


def _is_same(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if isinstance(a, CodeType):
        same = all(getattr(a, name) == getattr(b, name) for name in _COMPARED)
        return same and _is_same(a.co_consts, b.co_consts)
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(_is_same, a, b))
    return bool(a == b if isinstance(a, frozenset) else repr(a) == repr(b))


def _with_constants(code: CodeType, constants: dict[str, Any]) -> CodeType:
    def replaced(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _with_constants(constant, constants)
        return constants.get(constant, constant) if type(constant) is str else constant

    return code.replace(co_consts=tuple(map(replaced, code.co_consts)))
