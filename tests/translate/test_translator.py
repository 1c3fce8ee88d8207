import json
import shutil

import numpy as np
import pytest
import torch

import toy
from spa_nmt import SpaError, Translator

pytestmark = pytest.mark.engine

SOURCES = [source for source, _ in toy.pairs(12, seed=7)]
NUMBERS = ("log_prob", "total_uncertainty", "knowledge_uncertainty")


def numbers(rows, names=NUMBERS):
    """A measure that is missing is NaN, which equals only another that is missing."""
    return np.array([[getattr(row, name) for name in names] for row in rows], float)


@pytest.fixture(params=["post", "pre+post+learned", "student", "dropout"])
def translator(request, bundles, student):
    sampled = request.param == "dropout"
    loaded = Translator.load(
        bundles / ("learned" if sampled else request.param), dropout_samples=4 if sampled else 0
    )
    loaded.kind = request.param
    return loaded


def test_scoring_its_own_tokens_returns_the_decoding_values(translator):
    decoded = translator.translate(SOURCES)
    scored = list(
        translator.score_stream(SOURCES, [" ".join(row.tokens) for row in decoded], tokens=True)
    )
    np.testing.assert_allclose(numbers(scored), numbers(decoded), atol=1e-3)
    assert np.isfinite(numbers(decoded)).all(0).tolist() == [True, True, translator.kind != "post"]
    assert [row.translation for row in scored] == [row.translation for row in decoded]
    assert all(row.beam_total_uncertainty is None for row in scored)


def test_a_sentence_scores_the_same_alone_and_in_any_batch(translator):
    names = (
        *NUMBERS,
        "beam_total_uncertainty",
        "beam_knowledge_uncertainty",
        "bleu_variance",
        "sequence_probability",
    )
    together = translator.translate([*SOURCES, "the dog " * 20])[:-1]
    alone = [translator.translate([source])[0] for source in SOURCES]
    assert [row.tokens for row in alone] == [row.tokens for row in together]
    expected = {"post": 3, "dropout": 7}.get(translator.kind, 5)
    assert np.isfinite(numbers(together, names)).all(0).sum() == expected
    np.testing.assert_allclose(numbers(alone, names), numbers(together, names), atol=1e-4)


def test_words_are_the_translations_and_share_out_its_probability(translator):
    for row, record in zip(translator.translate(SOURCES), translator.records(SOURCES), strict=True):
        assert [word.text for word in row.words] == row.translation.split()
        assert sum(word.log_prob for word in row.words) == pytest.approx(
            record.best.log_probs[:-1].sum(), abs=1e-4
        )


def test_only_models_with_a_spread_have_knowledge_uncertainty(bundles, student):
    single, ensemble, laplace = (
        Translator.load(bundles / name).translate(SOURCES[:1])[0]
        for name in ("pre", "pre+post+learned", "student")
    )
    assert single.knowledge_uncertainty is None and single.tokens == laplace.tokens
    assert (
        0 < ensemble.knowledge_uncertainty < ensemble.total_uncertainty
        and laplace.knowledge_uncertainty > 0
    )
    record = next(Translator.load(student).records(SOURCES))
    (cheap,) = Translator.load(student, estimator="second_order").translate(SOURCES[:1])
    assert cheap.knowledge_uncertainty == pytest.approx(
        record.best.mean("KU_second_order"), abs=1e-5
    )


def test_two_dropout_seeds_differ_and_one_repeats(bundles):
    first, again, other = (
        numbers(
            Translator.load(bundles / "pre", dropout_samples=3, seed=seed).translate(SOURCES),
            ["sequence_probability"],
        )
        for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).all() and np.isfinite(other).all()


def test_each_dropout_sample_is_scored_by_the_network_that_decoded_it(bundles):
    translator = Translator.load(bundles / "learned", dropout_samples=6)
    matched = 0
    for record in translator.records(SOURCES):
        with torch.inference_mode():
            sources = [record.source_ids]
            (samples,) = translator.decoder.sample_translations(
                sources, translator.decoder.encode_samples(sources)
            )
        for sample, log_prob in zip(samples, record.dropout.sample_log_probs, strict=True):
            if sample.text == record.dropout.plain_text:
                assert sample.log_prob == pytest.approx(log_prob, abs=1e-3)
                matched += 1
    assert matched > 5


@pytest.mark.parametrize("precision", ["bf16", "fp16", "int8"])
def test_reduced_precision_stays_close(student, precision):
    exact = Translator.load(student).translate(SOURCES)
    translator = Translator.load(student, precision=precision)
    tokens = [" ".join(row.tokens) for row in exact]
    np.testing.assert_allclose(
        numbers(translator.score_stream(SOURCES, tokens, tokens=True)), numbers(exact), rtol=0.06
    )


def test_nbest(bundles):
    (row,) = Translator.load(bundles / "pre").translate(SOURCES[:1], nbest=3)
    assert (
        row.nbest[0]["tokens"] == row.tokens
        and len({tuple(entry["tokens"]) for entry in row.nbest}) == 3
    )
    with pytest.raises(SpaError, match="nbest must lie between 1 and 4"):
        Translator.load(bundles / "pre").translate(SOURCES, nbest=5)


def test_misuse_is_named(bundles):
    with pytest.raises(TypeError, match="not one string"):
        Translator.load(bundles / "pre").translate("the dog")
    with pytest.raises(SpaError, match="Did you mean 'beam'"):
        Translator.load(bundles / "pre", beams=2)
    with pytest.raises(SpaError, match="single model"):
        Translator.load(bundles / "pre+post+learned", dropout_samples=2)


def edit_manifest(folder, **changes):
    (folder / "bundle.json").write_text(
        json.dumps(json.loads((folder / "bundle.json").read_text()) | changes)
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "noise.safetensors").unlink(), "incomplete: noise.safetensors"),
        (lambda f: (f / "member1.safetensors").write_bytes(b"x"), "damaged: member1.safetensors"),
        (lambda f: (f / "bundle.json").unlink(), "is not a bundle"),
        (lambda f: (f / "bundle.json").write_text("{"), "bundle.json is damaged"),
        (lambda f: edit_manifest(f, version=99), "format version 99"),
        (lambda f: edit_manifest(f, sha256={"../text.json": ""}), "incomplete"),
        (lambda f: edit_manifest(f, student="cauchy"), "--plugin"),
        (
            lambda f: (f / "calibration.json").write_text('{"version": 1}'),
            "calibration.json is damaged",
        ),
    ],
    ids=range(8),
)
def test_a_bad_bundle_is_refused_with_the_cause(student, tmp_path, damage, message):
    damage(shutil.copytree(student, tmp_path / "copy"))
    with pytest.raises(SpaError, match=message):
        Translator.load(tmp_path / "copy")


def test_a_bundle_holds_no_pickle_and_no_path(student, plain):
    assert {path.suffix for path in student.iterdir()} == {
        ".json",
        ".safetensors",
        ".dict",
        ".codes",
    }
    assert not any(str(plain.parent).encode() in path.read_bytes() for path in student.iterdir())
