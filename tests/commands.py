"""Running the real commands."""

import json
import logging
import subprocess
import sys
from typing import NamedTuple

from click.testing import CliRunner

from roaddmg.cli.main import cli

ROADDMG = [sys.executable, "-m", "roaddmg"]


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def features(self, kind=None):
        return [f for f in self.json["features"] if kind in (None, f["properties"].get("kind"))]


def run(*args, stdin=None, code=0):
    """Run a command in this process, which saves importing its libraries again."""
    logging.getLogger("roaddmg").setLevel(logging.INFO)
    done = CliRunner().invoke(cli, list(map(str, args)), input=stdin, catch_exceptions=False)
    assert done.exit_code == code, done.stderr
    return Result(done.exit_code, done.stdout, done.stderr)


def fails(*args, stdin=None):
    """Run a command on bad input, and return its one line of error."""
    *_notes, line = run(*args, stdin=stdin, code=1).err.splitlines()
    assert line.startswith(f"roaddmg {args[0]}: ")
    assert "unexpected" not in line
    return line


def spawn(*args, stdin=None, code=0, **options):
    """Run a command as a process of its own."""
    command = [*ROADDMG, *map(str, args)]
    done = subprocess.run(command, input=stdin or "", capture_output=True, text=True, **options)
    assert done.returncode == code, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)
