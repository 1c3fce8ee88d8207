"""M2M-100, and NLLB, which has the same network and other language tags."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from spa_nmt.common.files import read_json
from spa_nmt.models.architecture import for_both_stacks
from spa_nmt.models.families.bart import MultilingualBartFamily
from spa_nmt.models.families.base import Prefixes
from spa_nmt.text.hub_vocabularies import JsonVocabulary, SentencePieceVocabulary, Vocabulary
from spa_nmt.text.language_tags import tags_among
from spa_nmt.text.pieces import load_sentencepiece

_M2M_TAG = re.compile("__(?P<code>[a-z]{2,3})__")
_NLLB_TAG = re.compile("(?P<code>[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2})")

# M2M-100's files do not list its tags. They follow its vocabulary, in this order.
_M2M_CODES = (
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu "
    "ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms "
    "my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur "
    "uz vi wo xh yi yo zh zu"
).split()
_WMT21_CODES = "en ha is ja cs ru zh de".split()


class M2M100(MultilingualBartFamily):
    model_type = "m2m_100"
    titles = ("M2M-100", "NLLB")
    fixed_settings: ClassVar[dict[str, Any]] = for_both_stacks(normalize_before=True)
    default_activation = "relu"
    scales_embedding_by_default = True

    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        size = self.config["vocab_size"]
        vocabulary: Vocabulary
        if "tokenizer.json" in self.files.paths:
            vocabulary = JsonVocabulary(self.files.path("tokenizer.json"), size)
        else:
            is_wmt21 = self.files.tokenizer_config.get("language_codes") == "wmt21"
            tags = [f"__{code}__" for code in (_WMT21_CODES if is_wmt21 else _M2M_CODES)]
            model = load_sentencepiece(self.files.path("sentencepiece.bpe.model"))
            ids = read_json(self.files.path("vocab.json"))
            vocabulary = SentencePieceVocabulary(model, ids, size, tags)
        return vocabulary, vocabulary

    def prefixes(
        self, ids: Mapping[str, int], languages: tuple[str, str], given: str | None
    ) -> Prefixes:
        if self.files.tokenizer_config.get("legacy_behaviour"):
            raise self.refusal_of_trailing_tags(self.tokenizer_class())
        tags = tags_among(ids, _M2M_TAG) or tags_among(ids, _NLLB_TAG)
        return self.tag_prefixes(tags, languages, given)
