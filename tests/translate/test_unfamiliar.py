"""The least familiar words of a source, with the tokenizers of the stored bundles."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from spa_nmt.models.bundle import Bundle
from spa_nmt.records import Record
from spa_nmt.translate.unfamiliar import named_words, ranked_words

pytestmark = pytest.mark.deployed

FORMATS = Path(__file__).parents[1] / "formats"
BYTES = "v3/prompted_bundle"  # which can spell any script
WORDS = [
    ("the dog sees a ", "zebra", ", and runs."),
    ("私は昨日", "クアラルンプールで", "友達に会いました。"),
    ("मुझे कल ", "त्रिवेंद्रम", "। फिर मिलेंगे"),
    ("ذهبت أمس إلى «", "مراكش", "»، ثم عدت"),
]


@cache
def tokenizer_of(bundle):
    return Bundle.load(FORMATS / bundle).tokenizer


def ranked(bundle, text, unfamiliar_places=slice(0)):
    tokenizer = tokenizer_of(bundle)
    record = Record(tokenizer.source.encode(text), np.zeros(1), [], source=text)
    values = np.ones(len(record.source_ids))
    values[unfamiliar_places] = 5
    return ranked_words(record, tokenizer, values)


@pytest.mark.parametrize(("before", "word", "after"), WORDS)
def test_the_word_whose_tokens_are_unfamiliar_comes_first_without_its_signs(before, word, after):
    encode = tokenizer_of(BYTES).source.encode
    start, stop = (len(encode(text)) - 1 for text in (before.rstrip(), before + word))
    source = before + word + after
    assert named_words(ranked(BYTES, source, slice(start, stop)), source)[0] == word


@pytest.mark.parametrize("bundle", ["v1/bundle", "v2/bundle"])
@pytest.mark.parametrize("word", ["東京", "नमस्ते", "مرحبا"])
def test_a_word_that_the_model_cannot_spell_comes_before_any_other(bundle, word):
    assert ranked(bundle, f"the dog sees {word} the cat.", slice(0, 1))[0] == word


def test_numbers_and_signs_are_no_words():
    assert ranked(BYTES, "42 -- dog !!!") == ["dog"] and ranked(BYTES, "3.5 %") == []


def test_words_are_named_as_the_real_source_has_them_and_never_by_a_stand_in():
    as_read = ["X", "zorb", "Box", "next", "to", "the"]
    assert named_words(as_read, "<b>ZORB</b> NEXT TO THE %s BOX") == ["ZORB", "BOX", "NEXT"]
    assert named_words(["zorb", "the"], "the zorb") == ["zorb"]
