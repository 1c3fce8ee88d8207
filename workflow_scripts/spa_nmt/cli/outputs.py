"""Checks where a command is about to write, and writes there."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from spa_nmt.cli.inputs import is_standard_stream
from spa_nmt.common.artefacts import MANIFEST
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic


def output_file(path: Path | None) -> Path | None:
    """Returns the file that -o names, or None for standard output."""
    return None if is_standard_stream(path) else path


def check_output(output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuses an output that is a folder, a bundle's file, or one of the inputs.

    An input of None is standard input, which may be a file too.
    """
    output = output_file(output)
    if output is None:
        return
    if output.is_dir():
        raise SpaError(f"{output} is a folder. Name a file for the output.")
    if _is_part_of_bundle(output.resolve()):
        raise SpaError(f"{output} is part of a bundle. Choose another name for the output.")
    if not output.is_file():
        return
    for given in inputs:
        path = Path("/dev/stdin") if given is None or is_standard_stream(given) else given
        if path.exists() and output.samefile(path):
            raise SpaError(f"{output} is also an input. Choose another name for the output.")


def _is_part_of_bundle(path: Path) -> bool:
    if not (path.parent / MANIFEST).exists():
        return False
    from spa_nmt.models.bundle import is_own_file  # which `spa review` seldom needs

    return is_own_file(path.name)


def write_pieces(pieces: Iterable[str], output: Path | None, prompt: bool = True) -> None:
    """Writes text to a file, whole or not at all, or else to standard output.

    prompt: whether standard output gets each piece at once, for a reader that waits for it.
    """
    if output:
        with atomic(output) as partial, partial.open("wb") as stream:
            stream.writelines(piece.encode() for piece in pieces)
        return
    for piece in pieces:
        sys.stdout.buffer.write(piece.encode())
        if prompt:
            sys.stdout.buffer.flush()


def terminal_has_colour() -> bool:
    """Returns whether standard output is a terminal whose user has not turned colours off."""
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
