"""The tokenizer of a Hugging Face model, from its own files. The names of its control tokens stay text."""

import re
import shutil
from abc import abstractmethod
from copy import copy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json, write_json
from spa_nmt.text import language_tags
from spa_nmt.text.pieces import WORD_START, load_sentencepiece, runs
from spa_nmt.text.tokenizer import KEPT, SETTINGS, Side, SpecialIds, Tokenizer
from spa_nmt.text.visible import cleaned

KIND = "huggingface"
_SURROGATES = re.compile("[\ud800-\udfff]")


class HubSide(Side):
    def __init__(self, language: str, ids: dict[str, int], control: set[str], size: int) -> None:
        if not any(symbol.startswith(WORD_START) for symbol in ids):
            raise SpaError(
                "This model's tokenizer is not of the SentencePiece kind, which is all that spa-nmt runs."
            )
        if max(ids.values()) >= size:
            raise SpaError(
                f"The tokenizer has ids up to {max(ids.values())}, but the model only {size}. Check its files."
            )
        self.language, self.ids, self.counts = language, ids, [0] * size
        by_id = {index: symbol for symbol, index in ids.items()}
        self.symbols = [by_id.get(index, f"<unused_{index}>") for index in range(size)]
        self._by_symbol = {
            symbol: index
            for index, symbol in enumerate(self.symbols)
            if symbol not in ("</s>", "<pad>")
        }
        self._end, self._unknown = ids["</s>"], ids["<unk>"]
        self._control = {ids[name] for name in {"<s>", "<pad>", "</s>", *control} & ids.keys()} - {
            self._unknown
        }
        self._silent = self._control | {self._unknown} | (set(range(size)) - by_id.keys())

    @abstractmethod
    def _split(self, text: str) -> list[int]: ...

    def encode(self, text: str) -> list[int]:
        return [*self._split(_SURROGATES.sub("\ufffd", text)), self._end]

    def words(self, text: str) -> list[str]:
        return cleaned(text).split()

    def word_ids(self, words: list[str]) -> list[int]:
        return self.encode(" ".join(words))

    def piece_ids(self, pieces: list[str]) -> list[int]:
        return [*(self._by_symbol.get(piece, self._unknown) for piece in pieces), self._end]

    def prefix_ids(self, text: str) -> list[int]:
        """Here a control token's name is that token."""
        words = (
            [self.ids[word]] if self.ids.get(word) in self._control else self._split(word)
            for word in text.split()
        )
        return [index for word in words for index in word]

    def _runs(self, ids: list[int]) -> list[tuple[str, int]]:
        return runs(["" if index in self._silent else self.symbols[index] for index in ids[:-1]])

    def decode(self, ids: list[int]) -> str:
        return " ".join("".join(text for text, _ in self._runs(ids)).split())

    def spellings(self, ids: list[int]) -> list[tuple[str, int]]:
        """A piece without letters, such as a lone space, belongs to what follows it."""
        found: list[tuple[str, int]] = []
        for text, count in self._runs(ids):
            found.append(
                (
                    "".join(text.split()),
                    count + (found.pop()[1] if found and not found[-1][0] else 0),
                )
            )
        return found

    def fairseq_dictionary(self) -> str:
        return "".join(f"{index} 1\n" for index in range(4, len(self.symbols)))


class _FromJson(HubSide):
    """tokenizer.json."""

    def __init__(self, language: str, path: Path, size: int, t5: bool) -> None:
        import tokenizers

        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # it raises no narrower kind
            raise SpaError(f"{path} is damaged ({error}). Copy or download it again.") from None
        if t5 and (
            steps := self._tokenizer.pre_tokenizer
        ):  # as SentencePiece and transformers do, whatever the file says
            splitting = tokenizers.pre_tokenizers
            self._tokenizer.pre_tokenizer = splitting.Sequence([splitting.WhitespaceSplit(), steps])
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        control = {
            token.content
            for token in self._tokenizer.get_added_tokens_decoder().values()
            if token.special
        }
        super().__init__(language, self._tokenizer.get_vocab(), control, size)

    def _split(self, text: str) -> list[int]:
        def spelt(index: int) -> list[int]:
            return [
                token.id
                for letter in self.symbols[index]
                for token in self._tokenizer.model.tokenize(letter)
            ]

        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        return [
            own for index in ids for own in (spelt(index) if index in self._control else [index])
        ]


class _FromSentencePiece(HubSide):
    """A SentencePiece model, whose pieces have the ids of `ids`."""

    def __init__(
        self, language: str, model: Any, ids: dict[str, int], tags: list[str], size: int
    ) -> None:
        self._model = model
        tagged = ids | {
            tag: len(ids) + place for place, tag in enumerate(tag for tag in tags if tag not in ids)
        }
        super().__init__(language, tagged, set(tags), size)

    def _split(self, text: str) -> list[int]:
        return self.piece_ids(self._model.encode(text, out_type=str))[:-1]


def _sides(files: dict[str, Path], languages: tuple[str, str]) -> tuple[HubSide, HubSide]:
    config, settings = read_json(files["config.json"]), _settings(files)
    family, size = config["model_type"], config["vocab_size"]
    if family == "marian":
        vocabularies = (
            "vocab.json",
            "target_vocab.json" if settings.get("separate_vocabs") else "vocab.json",
        )
        sizes = (
            size,
            size
            if config.get("share_encoder_decoder_embeddings", True)
            else config["decoder_vocab_size"],
        )
        sides = []
        for language, side, name, own in zip(
            languages, ("source", "target"), vocabularies, sizes, strict=True
        ):
            ids = read_json(files[name])
            tags = [symbol for symbol in ids if re.fullmatch(">>.+<<", symbol)]
            sides.append(
                _FromSentencePiece(
                    language, load_sentencepiece(files[f"{side}.spm"]), ids, tags, own
                )
            )
        return sides[0], sides[1]
    source: HubSide
    if "tokenizer.json" in files:
        source = _FromJson(languages[0], files["tokenizer.json"], size, family.endswith("t5"))
    else:
        model = load_sentencepiece(
            files["spiece.model" if family.endswith("t5") else "sentencepiece.bpe.model"]
        )
        pieces = [model.id_to_piece(index) for index in range(len(model))]
        if family == "m2m_100":
            ids, tags = (
                read_json(files["vocab.json"]),
                language_tags.m2m_tags(settings.get("language_codes")),
            )
        else:
            pieces, tags = (
                (["<s>", "<pad>", "</s>", "<unk>", *pieces[3:]], language_tags.MBART)
                if family == "mbart"
                else (pieces, [])
            )
            ids = {piece: index for index, piece in enumerate(pieces)}
        source = _FromSentencePiece(languages[0], model, ids, tags, size)
    target = copy(source)
    target.language = languages[1]
    return source, target


def _settings(files: dict[str, Path]) -> dict[str, Any]:
    return read_json(files["tokenizer_config.json"]) if "tokenizer_config.json" in files else {}


def read_tokenizer(
    name: str, paths: list[Path], languages: tuple[str, str], prefix: str | None
) -> Tokenizer:
    """From a model's files, where they are. Refuses a pair of languages that it lacks."""
    files = {path.name: path for path in paths}
    config = read_json(files["config.json"])
    try:
        source, target = _sides(files, languages)
    except KeyError as error:
        raise SpaError(
            f"The tokenizer of {name} lacks {error}. Save it beside the model, with save_pretrained."
        ) from None
    before, forced = language_tags.prefixes(
        name, config, _settings(files), source.ids, languages, prefix
    )
    start = config.get("decoder_start_token_id")
    start = (
        source.ids["</s>" if config["model_type"] in ("mbart", "m2m_100") else "<pad>"]
        if start is None
        else start
    )
    pad, end, unknown = (
        [side.ids[symbol] for side in (source, target)] for symbol in ("<pad>", "</s>", "<unk>")
    )
    if any(len(set(both)) > 1 for both in (pad, end, unknown)):
        raise SpaError(
            f"The two vocabularies of {name} number their special tokens differently, which spa-nmt cannot run."
        )
    special = SpecialIds(
        pad[0],
        end[0],
        unknown[0],
        (start, *target.prefix_ids(forced)),
        (*source.prefix_ids(before),),
    )
    return Tokenizer(files["config.json"].parent, source, target, special)


def import_tokenizer(
    folder: Path,
    paths: list[Path],
    languages: tuple[str, str],
    prefix: str | None,
    about: dict[str, Any],
) -> Tokenizer:
    """Keeps the model's files, so that the weights can be written back beside them."""
    tokenizer = read_tokenizer(about["name"], paths, languages, prefix)
    for path in paths:
        shutil.copyfile(path, folder / f"{KEPT}{path.name}")
    described = {
        "kind": KIND,
        "source": languages[0],
        "target": languages[1],
        "special": asdict(tokenizer.special),
    }
    write_json(folder / SETTINGS, {**described, "model": about})
    return replace(tokenizer, folder=folder, model=about)


def kept_files(folder: Path) -> dict[str, Path]:
    return {path.name.removeprefix(KEPT): path for path in folder.glob(f"{KEPT}*")}


def load_tokenizer(folder: Path) -> Tokenizer:
    described = read_json(folder / SETTINGS)
    sides = _sides(kept_files(folder), (described["source"], described["target"]))
    return Tokenizer(folder, *sides, SpecialIds.of(described["special"]), described["model"])
