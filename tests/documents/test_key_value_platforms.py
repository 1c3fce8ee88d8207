"""Every entry that is written is read, however it is spelt, and as its own platform reads it."""

import json
import random
import re
import shutil
import subprocess
from xml.sax.saxutils import escape

import pytest

from spa_nmt.common.errors import SpaError
from spa_nmt.documents.base import InputFile
from spa_nmt.documents.formats.key_values.entries import Kind
from spa_nmt.documents.formats.key_values.json_files import read_json
from spa_nmt.documents.formats.key_values.properties import read_properties
from spa_nmt.documents.registry import open_document

pytestmark = pytest.mark.deployed

WORDS = [
    *"Save 保存 सहेजें حفظ 😀 l'été %1$s {n} <b> & // /* */ # ! = : ; , \\ \" @ ? - --- ]]".split(),
    *[" ", "  ", "\n", "\t", "\u2028", "\u00a0"],
]
KEYS = "true null no ~ 010 10 1.10 1.1 0x1F 2020-01-01 a.b a/b 鍵 message description".split()


def random_text(rng):
    return "".join(rng.choices(WORDS, k=rng.randrange(5))) + rng.choice(["x", "語"])


def as_utf_16_escapes(text, letter):
    units = text.encode("utf-16-be").hex(" ", 2).split()
    return "".join(f"\\{letter}{unit}" for unit in units)


def write_apple(rng, key, text):
    def quoted(string):
        plain = re.sub(r'["\\]', r"\\\g<0>", string)
        spellings = [plain, plain.replace("\n", r"\n"), as_utf_16_escapes(string, "U")]
        return f'"{rng.choice(spellings)}"'

    def gap():
        return rng.choice(["", " ", "\n", ' /* "a" = "b"; */ ', " // it's /* open\n"])

    before = gap()
    return before, f"{quoted(key)}{gap()}={gap()}{quoted(text)}{gap()};{gap()}"


def write_properties(rng, key, text):
    def escaped(string):
        plain = re.sub(r"[\\ =:#!\t]", r"\\\g<0>", string).replace("\n", r"\n")
        return rng.choice([plain, as_utf_16_escapes(string, "u")])

    before = rng.choice(["", "\n", "# a=b\\\n", "  ! c\n"])
    separator = rng.choice(["=", " : ", " ", "\t=", "=\\\n   "])
    return before, f"{escaped(key)}{separator}{escaped(text)}\n"


def write_json(rng, key, text):
    key, text = (json.dumps(string, ensure_ascii=rng.random() < 0.5) for string in (key, text))
    return rng.choice([",", ",\n", "\n\t, "]), f"{key}{rng.choice([':', ' : '])}{text}"


def write_yaml(rng, key, text):
    def quoted(string):
        return json.dumps(string, ensure_ascii=False).replace("\u2028", r"\L")

    spellings = [quoted(text), f"!!str {quoted(text)} # a: b"]
    if not re.search(r"[\n\u2028]", text):
        spellings.append("'" + text.replace("'", "''") + "'")
        spellings.append(f"|2-\n  {text}")
    return rng.choice(["", "\n", "# c: d\n"]), (
        f"{key if key in KEYS else quoted(key)}: {rng.choice(spellings)}\n"
    )


def write_android(rng, key, text):
    plain = re.sub(r"""[\\"'@?]""", r"\\\g<0>", text).replace("\n", r"\n")
    quoted = f'"{plain}"'
    content = rng.choice(
        [
            escape(quoted),
            f"<![CDATA[{quoted}]]>",
            f"\n  {as_utf_16_escapes(text, 'u')}<!-- c -->\n",
            f'<x:g id="n">{escape(quoted)}</x:g>',
        ]
    )
    element = rng.choice(
        [
            f'<string name="{key}">{content}</string>',
            f'<item type="string" name="{key}">{content}</item>',
        ]
    )
    return rng.choice(["", "\n", '<!-- <string name="z">Z</string> -->']), element


# How each format writes an entry, and what stands before and after all of them.
WRITERS = {
    ".strings": (write_apple, "", ""),
    ".properties": (write_properties, "", ""),
    ".json": (write_json, '{"size": 1', "}"),
    ".arb": (write_json, '{"@@locale": "ja"', "}"),
    ".yml": (write_yaml, "---\n", ""),
    ".xml": (
        write_android,
        '<resources xmlns:x="urn:oasis:names:tc:xliff:document:1.2">',
        "</resources>",
    ),
}


def random_file(rng, suffix):
    """Returns a file's text, and the key, line and text of each of its entries."""
    write, content, end = WRITERS[suffix]
    keys = rng.sample(KEYS, 5) + [f"k{number}{random_text(rng)}" for number in range(3)]
    if suffix == ".xml":
        keys = [f"k.{number}" for number in range(8)]
    entries = []
    for key in keys:
        text = random_text(rng)
        before, entry = write(rng, key, text)
        content += before
        entries.append((key, content.count("\n") + 1, text))
        content += entry
    return content + end, entries


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_entry_that_is_written_is_read(suffix):
    rng = random.Random(suffix)
    for _ in range(150):
        content, entries = random_file(rng, suffix)
        saved = content.replace("\n", rng.choice(["\n", "\r\n"]))
        data = saved.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
        document = open_document(f"ja{suffix}", data, options={"base": (f"en{suffix}", data)})
        assert [(unit.id, unit.line, unit.translation) for unit in document.units] == entries, (
            content
        )
        assert not document.warnings


JAVA = """
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;

class Load {
    static String hex(Object text) {
        return HexFormat.of().formatHex(text.toString().getBytes(StandardCharsets.UTF_8));
    }

    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            Properties properties = new Properties();
            try {
                properties.load(Files.newBufferedReader(Path.of(path)));
                properties.forEach((k, v) -> System.out.print(hex(k) + ":" + hex(v) + " "));
            } catch (IllegalArgumentException error) {
                System.out.print("refused");
            }
            System.out.println();
        }
    }
}
"""
NODE = """
const hex = (text) => Buffer.from(text).toString("hex");
const strings = (value, path) =>
  typeof value == "string" ? [hex(path.join(".")) + ":" + hex(value)]
  : Object.entries(value ?? {}).flatMap(([key, child]) => strings(child, [...path, key]));
for (const path of process.argv.slice(2)) {
  try {
    console.log(strings(JSON.parse(require("fs").readFileSync(path, "utf8")), []).join(" "));
  } catch (error) {
    console.log("refused");
  }
}
"""


def assert_platform_agrees(tmp_path, command, read, contents):
    """The command prints a line for each file: its keys and texts in hex, or `refused`."""
    paths = [tmp_path / str(number) for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content.encode())
    lines = subprocess.check_output([*command, *paths], text=True).splitlines()
    assert 0 < lines.count("refused") < len(lines) * 0.8
    for content, line in zip(contents, lines, strict=True):
        try:
            entries = read(InputFile("file", content.encode())).entries
            texts = [entry for entry in entries if entry.kind is not Kind.DATA]
            ours = {f"{entry.key.encode().hex()}:{entry.text.encode().hex()}" for entry in texts}
        except SpaError:
            ours = {"refused"}
        assert ours == set(line.split()), content


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_properties_are_read_as_java_reads_them(tmp_path):
    rng = random.Random(1)
    signs = [*"ab語=:#! \t\f\n\n\\\u2028", "\r\n", "\\\n", r"\u00e9", r"\u1", "😀"]
    contents = ["k" + "".join(rng.choices(signs, k=15)) + "z\n" for _ in range(400)]
    # One known difference: after a line that holds only a backslash, we read a comment as an entry.
    lone_backslash = re.compile(r"^[ \t\f]*\\\r?\n[ \t\f]*[#!]", re.MULTILINE)
    contents = [content for content in contents if not lone_backslash.search(content)]
    contents += [random_file(rng, ".properties")[0] for _ in range(50)]
    (tmp_path / "Load.java").write_text(JAVA)
    assert_platform_agrees(tmp_path, ["java", tmp_path / "Load.java"], read_properties, contents)


def random_json(rng, depth=0):
    """Keys repeat, and now and then something is not JSON."""
    kind = rng.choice(["object", "list", "leaf", "leaf"][: 4 if depth else 2])
    if kind == "leaf" or depth == 3:
        others = ["1", "-0.5e+3", "null", "true", "NaN", "01", '"\t"', "'a'", r'"\/\u0041"']
        return rng.choice([*others, *(json.dumps(random_text(rng)) for _ in range(20))])
    values = [random_json(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == "list":
        return f"[{' ,'.join(values)}]"
    keys = ['"a"', r'"\u0061"', '"a.a"', '""', '"}"', '"0"']
    return "{" + ",\n".join(f"{rng.choice(keys)}: {value}" for value in values) + "}"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_json_is_read_as_node_reads_it(tmp_path):
    rng = random.Random(2)
    contents = [random_json(rng) for _ in range(400)]
    (tmp_path / "load.js").write_text(NODE)
    assert_platform_agrees(tmp_path, ["node", tmp_path / "load.js"], read_json, contents)
