"""XML content as the page shows it, and typed text as the file holds it."""

import random

import pytest
from lxml import etree

from spa_nmt.server.workbench.editing import from_stored, from_typed

pytestmark = pytest.mark.deployed

ELEMENTS = ["g", "x"]


def canonical(content):
    return etree.tostring(etree.fromstring(f"<t>{content}</t>"), method="c14n")


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("AT&T & Co", "AT&amp;T &amp; Co"),
        ("1 < 2 > 0", "1 &lt; 2 &gt; 0"),
        ('<g id="1">a&b</g><x id="2"/>', '<g id="1">a&amp;b</g><x id="2"/>'),
        ("<b>太字</b>&nbsp;", "&lt;b&gt;太字&lt;/b&gt;&amp;nbsp;"),
        ('<x id="a&amp;b>"/> <gx>', '<x id="a&amp;b>"/> &lt;gx&gt;'),
    ],
)
def test_only_the_units_own_elements_are_markup(typed, stored):
    assert from_typed(typed, True, ELEMENTS).stored == stored
    assert from_stored(stored, True, ELEMENTS).shown == typed


def test_text_that_is_not_xml_is_left_alone():
    assert from_typed("a & <g>", False, []).stored == "a & <g>"
    assert from_stored("a &amp; b", False, []).shown == "a &amp; b"


def test_places_follow_the_words():
    wording = from_stored("&lt;b&gt;نص &amp; 17", True, ELEMENTS)
    start = wording.stored.index("17")
    assert wording.shown[wording.shown_place(start) : wording.shown_place(start + 2)] == "17"


def test_any_content_that_is_shown_and_typed_back_means_the_same():
    pieces = ["&amp;", "&lt;", "&gt;", "amp;", "lt;", "#38;", "&#38;", "g", "/", " ", "कि", "😀"]
    pieces += ['<x id="1"/>', '<g id="2">&amp;</g>', "<!-- & -->", "!--", "--", "?", '"']
    generator = random.Random(0)
    for _ in range(3000):
        stored = "".join(generator.choices(pieces, k=generator.randint(1, 8)))
        shown = from_stored(stored, True, ELEMENTS).shown
        assert canonical(from_typed(shown, True, ELEMENTS).stored) == canonical(stored), stored
