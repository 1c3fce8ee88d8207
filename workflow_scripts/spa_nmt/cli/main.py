"""The `spa` command. Nothing heavy is imported until a subcommand runs."""

import argparse
import os
import sys
from collections.abc import Sequence

from spa_nmt import __version__
from spa_nmt.cli import model_commands, workflow_commands
from spa_nmt.common.errors import SpaError, explain
from spa_nmt.common.progress import show_on_terminal


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="spa", description="Machine translation that knows when it is unsure."
    )
    top.add_argument("--version", action="version", version=f"spa-nmt {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    workflow_commands.add_to(commands)
    model_commands.add_to(commands)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    show_on_terminal()
    try:
        if arguments[:1] == ["run"] and arguments[1:] not in (["-h"], ["--help"]):
            workflow_commands.run(arguments[1:])
        options = parser().parse_args(arguments)
        options.arguments = arguments
        options.command(options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
        )  # or Python complains as it exits
        return 141
    except KeyboardInterrupt:
        return 130
    except (SpaError, OSError) as error:
        print(f"Error: {explain(error)}", file=sys.stderr)
        return 1
    return 0
