"""The `roaddmg` command: finds its subcommands and turns failures into one line."""

import atexit
import gc
import logging
import os
import signal
import sys
from importlib import import_module
from types import FrameType
from typing import Any

import click

from roaddmg import __version__
from roaddmg.cli.options import is_verbose, verbosity
from roaddmg.core.errors import RoaddmgError

COMMANDS = (
    "predict",
    "clean",
    "vectorize",
    "score",
    "review",
    "access",
    "closures",
    "patches",
    "mask",
    "inpaint",
    "tile",
    "train",
    "train-patches",
    "export",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"roaddmg.cli.{cmd_name.replace('-', '_')}").command
        # Otherwise the list of commands cuts the summary short.
        command.short_help = (command.help or "").splitlines()[0]
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:
            # Otherwise Python complains when it flushes stdout on the way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except KeyboardInterrupt:
            sys.exit(130)
        except Exception as error:
            if is_verbose():
                raise
            message = " ".join(_describe(error).split())
            click.echo(f"roaddmg {ctx.invoked_subcommand}: {message}", err=True)
            sys.exit(1)


def _describe(error: Exception) -> str:
    if isinstance(error, RoaddmgError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'output'}: {error.strerror}"
    return f"unexpected {type(error).__name__}: {error}; -v shows where"


@click.group(
    "roaddmg",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="roaddmg")
@verbosity
def cli() -> None:
    """Find earthquake-damaged roads in satellite imagery, street photos and dashcam video.

    Commands pass each other GeoJSON, on stdin and stdout or in files. Notes and errors go to
    stderr. Lengths are in metres, and a road that was not seen is Not Analysed, never clear.

    \b
    Examples:
      roaddmg predict img.tif --roads r.shp | roaddmg clean | roaddmg vectorize -o roads.gpkg
      roaddmg patches drive.mp4 --track drive.gpx > frames.geojson
    """
    log = logging.getLogger("roaddmg")
    log.handlers = [logging.StreamHandler()]
    log.handlers[0].setFormatter(logging.Formatter("roaddmg: %(message)s"))
    log.propagate = False


def _terminate(number: int, _frame: FrameType | None) -> None:
    sys.exit(128 + number)


def main() -> None:
    # Exiting by exception lets unfinished outputs be removed.
    signal.signal(signal.SIGTERM, _terminate)
    # A stream is millions of small lists without cycles; frequent collection doubles the time.
    gc.set_threshold(10_000_000)
    logging.getLogger("roaddmg").setLevel(logging.INFO)
    # Otherwise OpenBLAS's threads spin after every import of it, on cores that a pipeline needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    # Python would search all its objects for cycles on the way out.
    atexit.register(gc.freeze)
    cli(prog_name="roaddmg")
