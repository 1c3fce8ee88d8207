"""Turns a caller's lines into segments, and takes them a window at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from spa_nmt.common.errors import check_number
from spa_nmt.data.formats import aligned
from spa_nmt.segments.segment import Segment

WINDOW = 512  # lines that are read ahead, so that those of similar length can share a batch
MOST_WINDOW = 1_000_000

Text = str | Segment
Item = TypeVar("Item")


def segments_of(lines: Iterable[Text]) -> Iterator[Segment]:
    """Yields each line as a segment, without its line ending."""
    if isinstance(lines, str | bytes | Segment):
        raise TypeError("Give a list of sentences, not one string.")
    return (_as_segment(line) for line in lines)


def _as_segment(line: Text) -> Segment:
    if isinstance(line, Segment):
        return line
    return Segment(line.removesuffix("\n").removesuffix("\r"))


def segment_pairs(
    sources: Iterable[Text], translations: Iterable[Text]
) -> Iterator[tuple[Segment, Segment]]:
    """Yields each source with its translation, and raises SpaError if one side ends first."""
    names = ("the source", "the translation")
    return aligned(segments_of(sources), segments_of(translations), names)


def windows(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    """Yields lists of `size` items, and a shorter last one."""
    check_number("buffer", size, 1, MOST_WINDOW, whole=True)
    while window := list(islice(items, size)):
        yield window
