"""A segment's pieces, its plain text and its words."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spa_nmt.segments.pieces import flattened
from spa_nmt.segments.plain import plain_text
from spa_nmt.segments.scanning import scan
from spa_nmt.segments.segment import Segment
from spa_nmt.segments.words import count_words, word_spans

pytestmark = pytest.mark.engine

FRAGMENTS = [
    *'a B é 犬 % s d 1 $ ( ) { } < > / & ; # _ [ ] : @ . ` \\ = " amp lt b x'.split(),
    *" \n\t\U000f0000🎉",
    *(
        "{n, plural, one {",
        "} other {",
        "}}",
        "<b>",
        "</b>",
        "&amp;",
        "&auml;",
        "&#0;",
        "&lt;i&gt;",
    ),
    '<i translate="no">',
]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join),
    st.booleans(),
    st.sampled_from([(), ("c-format",), ("python-brace-format",), ("qt-format",)]),
)
def test_pieces_cover_any_text_in_order_and_plain_text_points_back_at_it(text, xml, flags):
    segment = Segment(text, xml, flags=flags)
    assert "".join(text[piece.start : piece.stop] for piece in flattened(scan(segment))) == text
    plain = plain_text(segment, "☐")
    assert len(plain.starts) == len(plain.stops) == len(plain.text)
    assert list(plain.starts) == sorted(plain.starts)
    for index, character in enumerate(plain.text):
        start, stop = plain.original_span(index, index + 1)
        if stop - start == 1 and character not in " ☐":
            assert text[start] == character


@pytest.mark.parametrize(
    ("segment", "expected"),
    [
        (Segment("&Open <b>%s</b>  now\n"), "Open X now"),
        (Segment("%sを<br>開く"), "Xを 開く"),
        (Segment("100%% of Tom &amp; {name}"), "100% of Tom & X"),
        (Segment('<g id="1">Gr&#246;&#223;e</g> <x id="2"/> &lt; 3', xml=True), "Größe X < 3"),
        (Segment("{n, plural, one {# cat} other {# cats}}"), "X cat X cats"),
        (Segment("See [the guide](a/b)\tF1"), "See the guide"),
    ],
)
def test_plain_text_has_the_words_and_a_stand_in_for_each_value(segment, expected):
    assert plain_text(segment).text == expected


def test_a_span_of_plain_text_is_found_in_the_original():
    text = "<g>Gr&#246;&#223;e</g> von %(name)s"
    plain = plain_text(Segment(text, xml=True))
    originals = [text[slice(*plain.original_span(*span))] for span in word_spans(plain.text)]
    assert originals == ["Gr&#246;&#223;e", "von", "%(name)s"]


@pytest.mark.parametrize(
    "text",
    ["", " a  b\tc ", "कुकी को हटाएँ", "حذف الملف الآن", "파일을 삭제할 수 없습니다", "a\x1cb"],
)
def test_words_lie_between_spaces_in_a_script_that_has_them(text):
    assert [text[start:stop] for start, stop in word_spans(text)] == text.split()
    assert count_words(text) == len(text.split())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("无法删除文件。", ["无法", "删除", "文件。"]),
        ("PDFファイルを削除しました", ["PDF", "ファイルを", "削除しまし", "た"]),
        ("บันทึกไฟล์", ["บันทึก", "ไฟล์"]),
    ],
)
def test_words_are_estimated_in_a_script_that_has_no_spaces(text, words):
    assert [text[start:stop] for start, stop in word_spans(text)] == words
    assert count_words(text) == len(words)
