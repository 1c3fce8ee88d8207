"""Reads each format of keys and values through the Translate Toolkit.

The toolkit gives keys and texts but no line numbers, so each reader also finds where keys stand.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.documents.base import InputFile
from spa_nmt.documents.languages import declared_language, is_locale
from spa_nmt.documents.markup import parse_file

Path = tuple[str, ...]  # the keys and list indices that lead to a value

_STRING = r'"(?:[^"\\]|\\.)*"'
_JSON_TOKEN = re.compile(rf"(?P<key>{_STRING})\s*:|(?P<value>{_STRING})|(?P<sign>[{{}}\[\],])")
_APPLE_TOKEN = re.compile(
    rf"/\*.*?\*/|//[^\n]*|(?P<key>{_STRING}|[\w.$:/-]+)\s*=\s*{_STRING}", re.DOTALL
)
_PROPERTY = re.compile(
    r"^[ \t\f]*(?:[#!][^\n]*|(?P<key>(?:[^\s=:\\]|\\.)+)(?:[^\n\\]|\\.)*)", re.DOTALL | re.MULTILINE
)
_EXTENSION_FIELDS = {"message", "description", "placeholders"}


@dataclass(frozen=True)
class Value:
    """The text under one key."""

    text: str
    line: int
    comment: str = ""
    is_translatable: bool = True


@dataclass(frozen=True)
class Strings:
    """A file's values by key, in order, and the language that its content names."""

    values: dict[str, Value]
    language: str | None = None


def read_json(file: InputFile) -> Strings:
    """Reads every string of a JSON file, apart from a browser extension's notes on a message."""
    from translate.storage.jsonl10n import JsonNestedFile

    text = _text_of(file)
    store = _parsed(file, "JSON", JsonNestedFile, text)
    values = _located(store, _json_lines(text))
    fields = {path[1] if len(path) > 1 else "" for path in values}
    if "message" in fields and fields <= _EXTENSION_FIELDS:
        values = {path: value for path, value in values.items() if path[1] == "message"}
    return Strings({".".join(path): value for path, value in values.items()})


def read_arb(file: InputFile) -> Strings:
    """Reads the messages of an ARB file, with their descriptions and its @@locale."""
    from translate.storage.jsonl10n import ARBJsonFile

    text = _text_of(file)
    store = _parsed(file, "ARB", ARBJsonFile, text)
    values = _located(store, _json_lines(text))
    language = declared_language(str(json.loads(text).get("@@locale") or ""))
    return Strings({".".join(path): value for path, value in values.items()}, language)


def read_yaml(file: InputFile) -> Strings:
    """Reads every string of a YAML file. A language at the root is no part of its keys."""
    try:
        from ruamel.yaml import YAML
        from translate.storage.yaml import YAMLFile
    except ImportError:
        raise SpaError("Reading YAML needs ruamel.yaml. Install the extra `review`.") from None

    text = _text_of(file)
    store = _parsed(file, "YAML", YAMLFile, text)
    values = _located(store, dict(_yaml_lines(YAML().compose(text), ())))
    language = _language_at_root(list(values))
    if language:
        return Strings({".".join(path[1:]): value for path, value in values.items()}, language)
    return Strings({".".join(path): value for path, value in values.items()})


def read_properties(file: InputFile) -> Strings:
    """Reads a Java .properties file."""
    from translate.storage.properties import javautf8file

    return _read_flat(file, "Java properties", javautf8file, _PROPERTY)


def read_apple(file: InputFile) -> Strings:
    """Reads an Apple .strings file, in UTF-8 or UTF-16."""
    from translate.storage.properties import stringsutf8file

    return _read_flat(file, "Apple strings", stringsutf8file, _APPLE_TOKEN)


def read_android(file: InputFile) -> Strings:
    """Reads the strings, plurals and arrays of an Android resource file."""
    from translate.storage.aresource import AndroidResourceUnit

    root = parse_file(file.name, file.content)
    if root.tag != "resources":
        raise SpaError(f"{file.name} is not Android's XML: it starts with <{root.tag}>.")
    decoder = AndroidResourceUnit("")
    values = {}
    for resource in root.iterchildren("string", "plurals", "string-array"):
        name = resource.get("name", "")
        if resource.get("product", "default") != "default":
            name += f"@{resource.get('product')}"
        elements = {name: resource} if resource.tag == "string" else {}
        for index, item in enumerate(resource.iterchildren("item")):
            elements[f"{name}.{item.get('quantity', index)}"] = item
        for key, element in elements.items():
            is_reference = (element.text or "").strip().startswith("@string/")
            values[key] = Value(
                decoder.get_xml_text_value(element),
                element.sourceline,
                is_translatable=resource.get("translatable") != "false" and not is_reference,
            )
    return Strings(values)


def _text_of(file: InputFile) -> str:
    text, _ = file.decoded()
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _parsed(file: InputFile, format_name: str, store_class: Callable[..., Any], text: str) -> Any:
    store = store_class()
    try:
        store.parse(text.encode())
    except Exception as error:  # each of the toolkit's parsers has errors of its own
        cause = " ".join(str(error).split())
        raise SpaError(
            f"{file.name} is not {format_name} that can be read ({cause}). Repair it."
        ) from None
    return store


def _located(store: Any, lines: dict[Path, int]) -> dict[Path, Value]:
    """Returns a store's values that are strings, which are those that `lines` has."""
    values = {}
    for unit in store.units:
        path = tuple(str(key) for _, key in unit.get_unitid().parts)
        if path in lines:
            values[path] = Value(str(unit.target), lines[path], unit.getnotes() or "")
    return values


def _json_lines(text: str) -> dict[Path, int]:
    """Returns the line of each string value in JSON that is known to be valid."""
    lines = {}
    keys: list[str | int] = []  # for each open object its current key, and for a list its index
    for line, token in _with_lines(_JSON_TOKEN, text):
        if token["key"]:
            keys[-1] = json.loads(token["key"], strict=False)
        elif token["value"]:
            lines[tuple(map(str, keys))] = line
        elif token["sign"] in "{[":
            keys.append("" if token["sign"] == "{" else 0)
        elif token["sign"] in "}]":
            keys.pop()
        elif isinstance(keys[-1], int):
            keys[-1] += 1
    return lines


def _yaml_lines(node: Any, path: Path) -> Iterator[tuple[Path, int]]:
    """Yields the path and line of each string under a node."""
    if node is None:
        return
    if node.id == "mapping":
        for key, child in node.value:
            if key.value != "<<":  # what is merged in is reviewed where it is defined
                yield from _yaml_lines(child, (*path, str(key.value)))
    elif node.id == "sequence":
        for index, child in enumerate(node.value):
            yield from _yaml_lines(child, (*path, str(index)))
    elif str(node.tag).endswith(":str"):
        yield path, node.start_mark.line + 1


def _language_at_root(paths: list[Path]) -> str | None:
    """Returns the language under which Rails nests a whole file. `app` is an ordinary key."""
    roots = {path[0] if len(path) > 1 else "" for path in paths}
    if len(roots) != 1:
        return None
    root = roots.pop()
    return root if is_locale(root) else None


def _read_flat(
    file: InputFile, format_name: str, store_class: Callable[..., Any], entry: re.Pattern[str]
) -> Strings:
    """Reads a file of `key = value` entries, given a pattern for an entry or a comment."""
    text = _text_of(file)
    store = _parsed(file, format_name, store_class, text)
    lines = {_bare(match["key"]): line for line, match in _with_lines(entry, text) if match["key"]}
    values = {}
    for unit in store.units:
        if unit.name:
            line = lines.get(_bare(unit.name), 1)
            values[unit.name] = Value(str(unit.source), line, unit.getnotes() or "")
    return Strings(values)


def _bare(key: str) -> str:
    """Returns a key without its quotes and backslashes, which the toolkit removes only in part."""
    return re.sub(r'["\\]', "", key)


def _with_lines(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yields each match with the line on which it starts."""
    line = 1
    counted_to = 0
    for match in pattern.finditer(text):
        line += text.count("\n", counted_to, match.start())
        counted_to = match.start()
        yield line, match
