"""The files from which `spa export --examples` takes its pairs."""

import openpyxl
import pytest

from spa_nmt import SpaError
from spa_nmt.cli.examples import read_examples

pytestmark = pytest.mark.engine

LANGUAGES = ("en", "ja")
PAIRS = [("Yes, please.", "はい、お願いします。"), ('Say "go".', "「行け」と言って。")]
(YES, HAI), (SAY, ITTE) = PAIRS
PO = f'''msgid ""
msgstr "Language: ja\\nContent-Type: text/plain; charset=UTF-8\\n"

msgid "{YES}"
msgstr "{HAI}"

#, fuzzy
msgid "No."
msgstr "はい。"

msgid "Maybe."
msgstr ""

msgid "Say \\"go\\"."
msgstr "{ITTE}"
'''
TMX_UNITS = "".join(
    f'<tu><tuv xml:lang="ja"><seg>{japanese}</seg></tuv>'
    f'<tuv xml:lang="en-US"><seg>{english}</seg></tuv></tu>'
    for english, japanese in PAIRS
)
XLIFF_UNITS = "".join(
    f'<trans-unit id="{number}"><source>{english}</source><target>{japanese}</target></trans-unit>'
    for number, (english, japanese) in enumerate([("Yes, <g id='1'>please</g>.", HAI), PAIRS[1]])
)
FILES = {
    "bare.tsv": f"{YES}\t{HAI}\n{SAY}\t{ITTE}\n".encode(),
    "unicode.txt": f"ja\ten\r\n{HAI}\t{YES}\r\n\r\n{ITTE}\t{SAY}\r\n".encode("utf-16"),
    "excel.CSV": f'Shots;\n\nEnglish;Japanese\n{YES};{HAI}\n"Say ""go"".";{ITTE}\n;\n'.encode(
        "utf-8-sig"
    ),
    "roles.csv": f'id,source,target\n1,"{YES}",{HAI}\n2,"Say ""go"".",{ITTE}\n'.encode(),
    "ja.po": PO.encode(),
    "memory.tmx": f'<tmx version="1.4"><body>{TMX_UNITS}</body></tmx>'.encode(),
    "ja.xlf": (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f'<file source-language="en" target-language="ja"><body>{XLIFF_UNITS}</body></file></xliff>'
    ).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_gives_the_same_pairs(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert read_examples([tmp_path / name], LANGUAGES) == PAIRS


def test_a_workbook_and_two_plain_files_give_them_too(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [LANGUAGES, *PAIRS]:
        workbook.active.append(row)
    workbook.save(tmp_path / "shots.xlsx")
    assert read_examples([tmp_path / "shots.xlsx"], LANGUAGES) == PAIRS
    (tmp_path / "en").write_text(f"{YES}\n{SAY}\n")
    (tmp_path / "ja").write_text(f"{HAI}\n{ITTE}\n")
    assert read_examples([tmp_path / "en", tmp_path / "ja"], LANGUAGES) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("one.txt", "Yes\nNo\n", "titled en and ja"),
        ("three.tsv", "a\tb\tc\n", "3 columns"),
        ("empty.tsv", "", "no source with a translation"),
        ("french.tsv", "en\tfr\nYes\tOui\n", "does not name both"),
        ("many.tsv", "Yes\tはい\n" * 101, "over 100 examples"),
        ("shots.jsonl", '{"en": "Yes", "ja": "はい"}\n', "cannot be read from"),
        ("fr.po", PO.replace("Language: ja", "Language: fr"), "to fr, and the bundle en to ja"),
    ],
)
def test_a_file_without_such_pairs_is_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(SpaError, match=message) as refusal:
        read_examples([tmp_path / name], LANGUAGES)
    assert name in str(refusal.value)
