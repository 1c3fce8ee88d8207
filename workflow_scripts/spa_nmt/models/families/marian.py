"""Marian, the toolkit of the OPUS-MT models."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json
from spa_nmt.models.families.bart import BartFamily
from spa_nmt.models.families.base import Prefixes
from spa_nmt.text.hub_vocabularies import SentencePieceVocabulary, Vocabulary
from spa_nmt.text.language_tags import is_one_language, matching_code, tags_among, target_tag
from spa_nmt.text.pieces import load_sentencepiece

_TARGET_TAG = re.compile(">>(?P<code>.+)<<")


class Marian(BartFamily):
    """A model with several target languages is told which by a tag before the source.

    Its `<pad>` is no class of the network: see `Bart.pad_is_a_class`.
    """

    model_type = "marian"
    titles = ("Marian (OPUS-MT)",)
    results_version = 2  # at 1, `<pad>` took probability
    fixed_settings: ClassVar[dict[str, Any]] = {"marian_positions": True, "output_bias": True}

    def shares_input_embeddings(self) -> bool:
        return self.config.get("share_encoder_decoder_embeddings", True)

    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        """Each side has a SentencePiece model of its own, but usually they share their ids."""
        has_own_ids = self.files.tokenizer_config.get("separate_vocabs")
        target_ids = "target_vocab.json" if has_own_ids else "vocab.json"
        target_size = "vocab_size" if self.shares_input_embeddings() else "decoder_vocab_size"
        return (
            self._vocabulary("source.spm", "vocab.json", self.config["vocab_size"]),
            self._vocabulary("target.spm", target_ids, self.config[target_size]),
        )

    def _vocabulary(self, model_file: str, ids_file: str, size: int) -> Vocabulary:
        ids = read_json(self.files.path(ids_file))
        model = load_sentencepiece(self.files.path(model_file))
        tags = tags_among(ids, _TARGET_TAG).values()
        return SentencePieceVocabulary(model, ids, size, list(tags))

    def prefixes(
        self, ids: Mapping[str, int], languages: tuple[str, str], given: str | None
    ) -> Prefixes:
        if given is not None:
            return Prefixes(given)
        source, target = languages
        sources = self._stated_languages("source_lang")
        targets = self._stated_languages("target_lang")
        tags = tags_among(ids, _TARGET_TAG)
        if _rules_out(sources, source) or (not tags and _rules_out(targets, target)):
            raise SpaError(
                f"{self.name} does not translate {source} to {target}. "
                f"It has: {', '.join(sources)} to {', '.join(sorted(tags) or targets)}."
            )
        # A model with one target may have tags for other languages in its vocabulary.
        is_only_target = matching_code(target, targets) and not matching_code(target, tags)
        if not tags or is_only_target:
            return Prefixes("")
        return Prefixes(target_tag(self.name, target, tags))

    def _stated_languages(self, setting: str) -> list[str]:
        """Reads `de`, `de+nl` or `de_nl_fy`. With one underscore, as in `pt_br`, it is one code."""
        stated = self.files.tokenizer_config.get(setting) or ""
        return stated.split("_" if stated.count("_") > 1 and "+" not in stated else "+")


def _rules_out(stated: list[str], wanted: str) -> bool:
    """A model may state a group of languages, such as `gem`, whose members cannot be checked.

    One that states a bare language, such as `zho`, was trained on all of its scripts.
    """
    can_be_checked = all(map(is_one_language, stated))
    return can_be_checked and not matching_code(wanted, stated, as_source=True)
