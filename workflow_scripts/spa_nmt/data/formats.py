"""One side of a corpus, a sentence at a time, and two sides as pairs."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import TypeVar

from spa_nmt.common.errors import SpaError
from spa_nmt.data.reader import Invalid, TextFile, read_lines
from spa_nmt.data.xml_corpora import read_sgml, read_wmt_xml

T = TypeVar("T")
Pair = tuple[str, str | None]
_MARKUP = re.compile(
    r"\s*<(\?xml|(srcset|refset|tstset|mteval|dataset|tmx)(\s+\w+=|>\s*($|<)))", re.IGNORECASE
)


def aligned(
    sources: Iterable[T], targets: Iterable[T], names: tuple[object, object]
) -> Iterator[tuple[T, T]]:
    """Pairs two sides, and refuses them if one is longer."""
    pairs = zip_longest(sources, targets)
    for count, (source, target) in enumerate(pairs):
        if source is None or target is None:
            longer = count + 1 + sum(1 for _ in pairs)
            left, right = (count, longer) if source is None else (longer, count)
            raise SpaError(
                f"{names[0]} has {left:,} lines but {names[1]} has {right:,}. "
                "The two sides need the same number of lines, one sentence each."
            )
        yield source, target


def sentences(
    lines: Iterator[str],
    name: object,
    target: bool = False,
    language: str | None = None,
    translator: str | None = None,
) -> Iterator[str]:
    """Plain lines as they are, or the segments of a WMT or IWSLT file: its sources, or its `target` references."""
    if (first := next(lines, None)) is None:
        return
    if not _MARKUP.match(first):
        yield from chain([first], lines)
        return
    text = "\n".join([first, *lines])
    root = re.search(r"<(\w+)", re.sub("<!--.*?-->", "", text[:10_000], flags=re.DOTALL))
    kind = root[1].lower() if root else ""
    if kind in ("srcset", "refset", "tstset", "mteval"):
        yield from read_sgml(name, text, target, translator)
    elif kind == "dataset":
        pairs = list(
            read_wmt_xml(name, io.StringIO(text), (None, language if target else None), translator)
        )
        if target and any(reference is None for _, reference in pairs):
            raise SpaError(
                f"{name} lacks a reference for some sentences. Check the language and `translator`."
            )
        yield from (pair[target] or "" for pair in pairs)
    else:
        remedy = (
            "In a config, give it under `tmx`"
            if kind == "tmx"
            else "Give its text, a sentence a line"
        )
        raise SpaError(
            f"{name} is an XML file of <{kind}>, not plain text or a WMT test set. {remedy}."
        )


def read_side(
    file: TextFile,
    invalid: Invalid = "refuse",
    target: bool = False,
    language: str | None = None,
    translator: str | None = None,
) -> Iterator[str]:
    return sentences(read_lines(file, invalid), file, target, language, translator)
