"""The `spa` command. Nothing heavy is imported until a subcommand runs."""

import argparse
import os
import sys
from collections.abc import Sequence

from spa_nmt import __version__
from spa_nmt.cli import workflow_commands
from spa_nmt.cli.parsers import (
    calibrate,
    evaluate,
    export,
    review,
    score,
    serve,
    translate,
    try_out,
)
from spa_nmt.cli.stopping import unwinding_on_termination
from spa_nmt.common.errors import SpaError, explain
from spa_nmt.common.progress import show_on_terminal
from spa_nmt.common.screens import for_screen

_COMMANDS = (
    workflow_commands,
    review,
    try_out,
    export,
    translate,
    score,
    calibrate,
    evaluate,
    serve,
)
_INTERRUPTED = 130
_BROKEN_PIPE = 141
_OUT_OF_MEMORY = (
    "There is too little memory for these settings. "
    "Lower --beam, --samples, --dropout-samples, --batch-tokens or --buffer, or divide the input."
)


def parser() -> argparse.ArgumentParser:
    """Returns the parser of `spa` with all of its subcommands."""
    top = argparse.ArgumentParser(
        prog="spa", description="Machine translation that knows when it is unsure."
    )
    top.add_argument("--version", action="version", version=f"spa-nmt {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        module.add_to(commands)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command line, by default the process's own, and returns its exit status."""
    show_on_terminal()
    try:
        return _run(list(sys.argv[1:] if arguments is None else arguments))
    except BrokenPipeError:
        # Python flushes the standard output as it exits, and would complain of the pipe again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (SpaError, OSError) as error:
        print(for_screen(f"Error: {explain(error)}"), file=sys.stderr)
        return 1
    except MemoryError:
        print(f"Error: {_OUT_OF_MEMORY}", file=sys.stderr)
        return 1


def _run(arguments: list[str]) -> int:
    if arguments[:1] == ["run"] and arguments[1:] not in (["-h"], ["--help"]):
        workflow_commands.run(arguments[1:])  # passes on Snakemake's options, so it parses its own
    options = parser().parse_args(arguments)
    options.arguments = arguments
    with unwinding_on_termination():
        status = options.command(options)
    sys.stdout.flush()
    return status or 0
