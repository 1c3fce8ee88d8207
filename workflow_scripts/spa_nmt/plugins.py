"""Users' plug-in files: what each registers, read without running it, and running one."""

import ast
import importlib.util
import sys
from pathlib import Path

from spa_nmt.errors import SpaError
from spa_nmt.files import file_hash


def registered_names(path: Path) -> dict[str, list[str]]:
    """The names in the file's `register_student("...")` and `register_measure("...")` calls."""
    try:
        tree = ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise SpaError(f"{path}, line {error.lineno}: {error.msg}. Repair the plug-in.") from None
    names: dict[str, list[str]] = {"student": [], "measure": []}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            called = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
            if called in ("register_student", "register_measure"):
                if not (node.args and isinstance(node.args[0], ast.Constant)):
                    raise SpaError(f"{path}, line {node.lineno}: give {called} its name as a quoted string.")
                names[called.removeprefix("register_")].append(str(node.args[0].value))
    if not any(names.values()):
        raise SpaError(f"{path} registers nothing. A plug-in uses @register_student or @register_measure.")
    return names


def load_plugin(path: Path) -> None:
    name = f"spa_plugin_{file_hash(path)[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise SpaError(f"{path} is not a plug-in. Give a .py file.")
    if name not in sys.modules:
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
