"""Reading a config as its author meant it, and checking its shape."""

import json
import math
import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.data.reader import read_lines
from spa_nmt.tables import TABLES

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
_TRUTH = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


@cache
def schema() -> dict[str, Any]:
    """schema.yaml, with the tables' names and their own keys."""
    shape = yaml.safe_load(Path(__file__).with_name("schema.yaml").read_bytes())
    shape["properties"]["tables"]["items"] = {"enum": list(TABLES)}
    for table in (table for table in TABLES.values() if table.options):
        keys = json.loads(
            json.dumps(table.options),
            object_hook=lambda own: shape["$defs"].get(own.get("$ref"), own),
        )
        shape["properties"][table.name] = {
            "type": "object",
            "additionalProperties": False,
            "properties": keys,
        }
    return shape


class _Loader(yaml.SafeLoader):
    """Leaves `no` and dates as text, for the schema to interpret, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag in ("bool", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load("\n".join(read_lines(path)), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SpaError(f"{path}, line {line}: {error.problem}. Repair the YAML.") from None
    except yaml.YAMLError as error:
        raise SpaError(f"{path} is not YAML: {error}") from None
    if not isinstance(content, dict):
        raise SpaError(f"{path} holds no settings. `spa init` writes a config to start from.")
    return content


def _coerced(value: Any, shape: Any) -> Any:
    """YAML reads 1e-4 as text and 2014 as a number; the schema knows better. An empty key counts as absent."""
    if not isinstance(shape, dict):
        return value
    if isinstance(value, dict):
        known, others = shape.get("properties", {}), shape.get("additionalProperties")
        return {
            str(key): _coerced(item, known.get(key, others))
            for key, item in value.items()
            if item is not None or (key not in known and others is False)
        }
    if isinstance(value, list):
        return [_coerced(item, shape.get("items")) for item in value]
    types = shape.get("type", [])
    if shape == schema()["$defs"]["language"]:
        return "no" if value is False else str(value).lower().replace("_", "-")
    if isinstance(value, str) and types == "boolean":
        return _TRUTH.get(value.lower(), value)
    if (
        isinstance(value, str)
        and ("number" in types or "integer" in types)
        and _NUMBER.match(value)
    ):
        value = float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # which the schema refuses; NaN would pass its limits
    if isinstance(value, int | float) and not isinstance(value, bool):
        if "number" in types:
            return float(value)  # so that 1 and 1.0 give the same job
        if "integer" in types and float(value).is_integer():
            return int(value)
        return str(value) if "string" in types and "integer" not in types else value
    return value


def _message(error: ValidationError) -> str:
    place = ".".join(map(str, error.absolute_path))
    shape: Any = error.schema
    if error.validator == "additionalProperties" and isinstance(error.instance, dict):
        key = next(key for key in error.instance if key not in shape["properties"])
        return f"unknown key '{'.'.join(filter(None, [place, key]))}'. {nearest(key, shape['properties'])}"
    if error.validator == "enum":
        return (
            f"{place}: '{error.instance}' is not allowed. {nearest(error.instance, shape['enum'])}"
        )
    if error.validator == "pattern":
        return f"{place}: '{error.instance}' is not {shape['title']}."
    return f"{place or 'top level'}: {error.message}."


def validated(config: dict[str, Any], name: object) -> dict[str, Any]:
    config = _coerced(config, schema())
    # A mistyped key also makes the right one missing, so it is reported first.
    errors = sorted(
        Draft202012Validator(schema()).iter_errors(config),
        key=lambda e: e.validator != "additionalProperties",
    )
    if errors:
        raise SpaError("\n".join(f"{name}: {_message(error)}" for error in errors[:10]))
    return config
