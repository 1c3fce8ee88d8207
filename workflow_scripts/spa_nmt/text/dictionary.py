"""fairseq's dictionary format, without fairseq."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from spa_nmt.common.errors import SpaError
from spa_nmt.text.tokenizer import SIDES, SpecialIds

BOS, PAD, EOS, UNK = range(4)
SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
SPECIAL_IDS = SpecialIds(PAD, EOS, UNK, target_start=(EOS,))


class Dictionary:
    def __init__(self, entries: list[tuple[str, int]]) -> None:
        self.entries = entries
        self.symbols = [*SPECIALS, *(symbol for symbol, _ in entries)]
        # The special symbols are left out, so that "</s>" in a text never ends it.
        self._ids = {symbol: index for index, (symbol, _) in enumerate(entries, len(SPECIALS))}

    @classmethod
    def from_counts(cls, counts: Mapping[str, int], size: int | None = None) -> "Dictionary":
        """As fairseq-preprocess: the commonest first, at most `size` in all, padded to a multiple of 8."""
        entries = sorted(
            (item for item in counts.items() if item[0] not in SPECIALS),
            key=lambda e: (-e[1], e[0]),
        )
        if size:
            entries = entries[: size - len(SPECIALS)]
        entries += [(f"madeupword{n:04d}", 0) for n in range(-(len(entries) + len(SPECIALS)) % 8)]
        return cls(entries)

    @classmethod
    def parse(cls, text: str, name: object) -> "Dictionary":
        entries = []
        for number, line in enumerate(text.removeprefix("\ufeff").rstrip("\r\n").split("\n"), 1):
            symbol, _, count = (
                line.rstrip("\r ").removesuffix(" #fairseq:overwrite").rpartition(" ")
            )
            if not symbol or not count.isdecimal():
                raise SpaError(
                    f"{name}, line {number}: expected '<symbol> <count>', as in fairseq's dict.*.txt."
                )
            entries.append((symbol, int(count)))
        return cls(entries)

    @classmethod
    def load(cls, path: Path) -> "Dictionary":
        return cls.parse(read_verbatim(path), path)

    def is_escaped(self) -> bool | None:
        """Whether its text had Moses's escapes, if its quotation marks show that."""
        escaped, raw = (
            sum(
                count + 1 for symbol, count in self.entries if any(mark in symbol for mark in marks)
            )
            for marks in (("&apos;", "&quot;"), ("'", '"'))
        )
        return escaped > raw if escaped or raw else None

    def dumps(self) -> str:
        return "".join(f"{symbol} {count}\n" for symbol, count in self.entries)

    def encode(self, pieces: Iterable[str]) -> list[int]:
        """Ids, with the end token."""
        return [*(self._ids.get(piece, UNK) for piece in pieces), EOS]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.symbols[index] for index in ids if index != EOS]


def read_verbatim(path: Path) -> str:
    """A vocabulary file. Unlike text, it is not normalised: that could merge two of its entries."""
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError as error:
        raise SpaError(
            f"{path}: byte {error.start + 1} is not UTF-8. Is it the right file?"
        ) from None


def find_dictionaries(folder: Path, languages: tuple[str, str]) -> list[Path]:
    """fairseq's dict.<language>.txt for each language, or the workflow's for each side, or one dict.txt for both."""
    if not folder.is_dir():
        raise SpaError(f"{folder} is not a folder. Name the one that holds fairseq's dict.*.txt.")
    present = {path.name.lower().replace("_", "-"): path for path in folder.glob("dict*.txt")}
    paths = []
    for language, side in zip(languages, SIDES, strict=True):
        path = (
            present.get(f"dict.{language}.txt")
            or present.get(f"dict.{side}.txt")
            or present.get("dict.txt")
        )
        if not path:
            raise SpaError(
                f"{folder} has no dict.{language}.txt; it has {sorted(present)}. Check the languages."
            )
        paths.append(path)
    return paths
