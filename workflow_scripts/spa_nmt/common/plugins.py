"""Plug-in files: what each declares, read without running it, and running one."""

import ast
import importlib.util
import sys
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError, explain
from spa_nmt.common.files import file_hash
from spa_nmt.common.locations import PACKAGE

ABILITIES = ("has_scale", "has_distribution_loss", "is_sampled")
BUILT_IN = (PACKAGE / "students" / "base.py", PACKAGE / "students" / "builtin.py")
LOG_SCALE_RANGE = (-7.0, 2.0)  # of any student
REPLACED: set[str] = set()  # the students that have been registered a second time


def _parsed(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise SpaError(f"{path}, line {error.lineno}: {error.msg}. Repair the plug-in.") from None


def _name(node: ast.AST) -> str:
    return ast.unparse(node).rpartition(".")[2]


def _registrations(tree: ast.AST, kind: str) -> list[ast.Call]:
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and _name(node.func) == f"register_{kind}"
    ]


def registered_names(path: Path) -> dict[str, list[str]]:
    """The names in the file's calls such as `register_student("...")`, by their kind."""
    names: dict[str, list[str]] = {"student": [], "measure": [], "metric": []}
    for kind, found in names.items():
        for call in _registrations(_parsed(path), kind):
            if not (call.args and isinstance(call.args[0], ast.Constant)):
                raise SpaError(
                    f"{path}, line {call.lineno}: give register_{kind} its name as a quoted string."
                )
            found.append(str(call.args[0].value))
    if not any(names.values()):
        raise SpaError(
            f"{path} registers nothing. A plug-in uses @register_student, _measure or _metric."
        )
    return names


def student_abilities(plugins: list[Path]) -> dict[str, dict[str, Any]]:
    return {
        name: {key: bool(own[key]) for key in ABILITIES}
        for name, own in _declared(*plugins).items()
    }


def built_in_student(name: str) -> dict[str, Any]:
    """Nothing, if a plug-in defines it."""
    return {} if name in REPLACED else _declared().get(name, {})


def _declared(*plugins: Path) -> dict[str, dict[str, Any]]:
    """The constants that each student's class declares or inherits, for those who have no torch to import it with."""
    classes: dict[str, dict[str, Any]] = {}
    students = {}
    for tree in map(_parsed, (*BUILT_IN, *plugins)):
        holders: dict[ast.AST, str] = {}
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
            own = {
                key: value
                for base in node.bases[::-1]
                for key, value in classes.get(_name(base), {}).items()
            }
            for line in (
                line for line in node.body if isinstance(line, ast.Assign | ast.AnnAssign)
            ):
                for name in map(
                    _name, line.targets if isinstance(line, ast.Assign) else [line.target]
                ):
                    if isinstance(line.value, ast.Constant):
                        own[name] = line.value.value
            classes[node.name] = own
            holders |= dict.fromkeys(node.decorator_list, node.name)
        holders |= {
            node.func: _name(node.args[0])
            for node in ast.walk(tree)
            if isinstance(node, ast.Call) and node.args
        }
        for call in _registrations(tree, "student"):
            students[str(ast.literal_eval(call.args[0]))] = classes["Student"] | classes.get(
                holders.get(call, ""), {}
            )
    return students


def load_plugin(path: Path) -> None:
    name = f"spa_plugin_{file_hash(path)[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise SpaError(f"{path} is not a plug-in. Give a .py file.")
    if name not in sys.modules:
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except Exception as error:  # the user's code can raise anything
            del sys.modules[name]
            raise SpaError(f"The plug-in {path} failed: {explain(error)}") from error
