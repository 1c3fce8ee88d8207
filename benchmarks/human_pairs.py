"""The options and the aligned files of the benchmarks that count a check's false alarms."""

import argparse
from collections.abc import Sequence
from pathlib import Path

Texts = list[tuple[str, str]]


def parser_of_sets(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--wheels", nargs="+", type=Path, default=[], help="with catalogues")
    parser.add_argument(
        "--files",
        nargs=2,
        type=Path,
        action="append",
        default=[],
        help="two aligned files, whose suffixes are their languages; may be repeated",
    )
    parser.add_argument("--show", action="store_true", help="list the findings")
    return parser


def read_aligned(paths: Sequence[Path]) -> tuple[tuple[str, str], Texts]:
    """Returns the two files' languages, and their pairs of lines."""
    sides = (path.read_text().removesuffix("\n").split("\n") for path in paths)
    return (paths[0].suffix[1:], paths[1].suffix[1:]), list(zip(*sides, strict=True))
