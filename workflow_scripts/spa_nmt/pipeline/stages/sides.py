"""Reads and writes the pairs of files in which the corpus goes from one job to the next."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from spa_nmt.common.files import atomic
from spa_nmt.text.tokenizer import SIDES

PAIRS_BETWEEN_BOOKMARKS = 100_000


@contextmanager
def side_writers(folder: Path, suffix: str) -> Iterator[list[BinaryIO]]:
    """Yields a stream for the source and one for the target. Both files appear only at the end."""
    with ExitStack() as stack:
        paths = [stack.enter_context(atomic(folder / f"{side}.{suffix}")) for side in SIDES]
        yield [stack.enter_context(path.open("wb")) for path in paths]


class CorpusWriter:
    """Writes pairs as `read_pairs` reads them, and notes its bookmarks."""

    def __init__(self, source_file: BinaryIO, target_file: BinaryIO) -> None:
        self._source_file = source_file
        self._target_file = target_file
        self.pairs = 0
        self.bookmarks: list[list[int]] = []

    def write(self, source: str, target: str | None) -> None:
        self._source_file.write(f"{source}\n".encode())
        self._target_file.write(f"{target}\n".encode())
        self.pairs += 1
        if self.pairs % PAIRS_BETWEEN_BOOKMARKS == 0:
            self.bookmarks.append([self.pairs, self._source_file.tell(), self._target_file.tell()])


@contextmanager
def corpus_writer(folder: Path) -> Iterator[CorpusWriter]:
    with side_writers(folder, "txt") as files:
        yield CorpusWriter(*files)


def read_pairs(
    folder: Path, shard: range | None = None, bookmarks: Sequence[Sequence[int]] = ()
) -> Iterator[list[str]]:
    """Yields each source with its target, for all lines or for those of a shard.

    A bookmark is a line's index and where it starts in each file. It spares reading what is before.
    """
    start, stop = (0, None) if shard is None else (shard.start, shard.stop)
    earlier_bookmarks = [bookmark for bookmark in bookmarks if bookmark[0] <= start]
    skipped, source_start, target_start = earlier_bookmarks[-1] if earlier_bookmarks else (0, 0, 0)
    with (
        (folder / "source.txt").open("rb") as sources,
        (folder / "target.txt").open("rb") as targets,
    ):
        sources.seek(source_start)
        targets.seek(target_start)
        pairs = zip(sources, targets, strict=True)
        for pair in islice(pairs, start - skipped, None if stop is None else stop - skipped):
            yield [line[:-1].decode() for line in pair]
