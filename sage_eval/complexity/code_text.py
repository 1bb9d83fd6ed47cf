"""The Python code of an engine, without its names, comments, layout, checks and drawing."""

import ast
import inspect
import re
import sys
import textwrap
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from sage_eval.code_origin import OWN_PACKAGES

_NOT_RULES = re.compile(r"_?render.*|draw|close")


def code_text(classes: Sequence[type]) -> str:
    """These classes, and what they name in their own package or folder.

    It raises OSError if the source of one of `classes` cannot be read.
    """
    texts, renamer = [], _Renamer()
    seen: set[tuple[str, str]] = set()
    for root in classes:
        home = sys.modules.get(root.__module__)
        if home is None:
            raise OSError(f"{root.__module__} is not loaded")
        waiting = deque([(home, root.__qualname__, root)])
        while waiting:
            module, name, thing = waiting.popleft()
            if (module.__name__, name) in seen:
                continue
            seen.add((module.__name__, name))
            for tree in _definition(module, name, thing, is_needed=thing is root):
                if rules := _RulesOnly().visit(tree):
                    waiting += (each for each in _named(rules, module) if _is_own(each[0], home))
                    texts.append(ast.unparse(renamer.visit(rules)))
    return "\n".join(texts)


def _is_code(thing: object) -> bool:
    return inspect.isclass(thing) or inspect.isfunction(thing)


def _definition(module: ModuleType, name: str, thing: Any, is_needed: bool) -> list[ast.stmt]:
    try:
        if _is_code(thing):
            return ast.parse(textwrap.dedent(inspect.getsource(thing))).body
        statements = ast.parse(inspect.getsource(module)).body
    except (OSError, TypeError, SyntaxError) as error:
        if is_needed:
            raise OSError(str(error)) from error
        return []
    assignments = (each for each in statements if isinstance(each, ast.Assign | ast.AnnAssign))
    return [each for each in assignments if name in _assigned(each)]


def _assigned(statement: ast.stmt) -> list[str]:
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _named(tree: ast.AST, module: ModuleType) -> Iterator[tuple[ModuleType, str, Any]]:
    """The globals that it reads, each with the module that defines it."""
    for node in ast.walk(tree):
        holder: Any = module
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            holder, name = vars(module).get(node.value.id), node.attr
        elif isinstance(node, ast.Name):
            name = node.id
        else:
            continue
        if not inspect.ismodule(holder) or name not in vars(holder):
            continue
        thing = vars(holder)[name]
        if _is_code(thing):
            yield sys.modules.get(thing.__module__, holder), thing.__qualname__, thing
        elif not inspect.ismodule(thing):
            yield holder, name, thing


def _is_own(module: ModuleType, home: ModuleType) -> bool:
    """Of Gymnasium, only the environments are any task's own."""
    package = module.__name__.partition(".")[0]
    if package == "gymnasium":
        return module.__name__.startswith("gymnasium.envs.")
    if package in OWN_PACKAGES or package in sys.stdlib_module_names:
        return False
    if package == home.__name__.partition(".")[0]:
        return True
    file, home_file = (Path(getattr(each, "__file__", None) or "/") for each in (module, home))
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return not is_installed and home_file.parent in file.parents


class _RulesOnly(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_text or isinstance(node, ast.Assert | ast.Import | ast.ImportFrom | ast.Pass):
            return None
        if isinstance(node, ast.FunctionDef) and _NOT_RULES.fullmatch(node.name):
            return None
        if isinstance(node, ast.Assign) and _assigned(node) == ["metadata"]:
            return None
        if isinstance(node, ast.Raise):
            return ast.Raise()
        if isinstance(node, ast.AnnAssign):
            plain = node.value and ast.copy_location(ast.Assign([node.target], node.value), node)
            return plain and self.visit(plain)
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
        return self.generic_visit(node)


class _Renamer(ast.NodeTransformer):
    """Numbers the names in the order in which they first appear."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def visit(self, node: ast.AST) -> Any:
        for field in ("id", "attr", "arg", "name"):
            if isinstance(name := getattr(node, field, None), str):
                setattr(node, field, f"v{self._numbers.setdefault(name, len(self._numbers))}")
        return self.generic_visit(node)
