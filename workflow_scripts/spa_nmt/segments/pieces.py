"""`Piece`: a run of a segment's text, or one item of its markup."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

# How a piece sits in a sentence. A value stands for words, a break divides sentences, and an open,
# a close or a void tag takes no room in one.
Kind = Literal["text", "accelerator", "value", "emoji", "open", "close", "void", "break"]


class Piece(NamedTuple):
    """The characters `start` to `stop` of a segment's text."""

    kind: Kind
    syntax: str  # the grammar's group; or "text", "whole_element", "choice", "count", "skeleton"
    text: str  # as a reader sees it, with XML's entities resolved
    start: int
    stop: int
    name: str = ""  # of a tag, which its other half shares
    branches: tuple["Piece", ...] = ()  # all the pieces of an ICU plural or select


def flattened(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Yields the pieces, with each plural or select opened up."""
    for piece in pieces:
        if piece.branches:
            yield from flattened(piece.branches)
        else:
            yield piece
