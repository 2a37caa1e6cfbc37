"""Write the man pages beside this file from the command definitions."""

import inspect
from pathlib import Path

import click

from roaddmg import __version__
from roaddmg.cli.main import COMMANDS, cli

EXIT_CODES = {
    "0": "Success. Finding no damage is a success.",
    "1": "Bad input or an output that cannot be written; one line names the file and the remedy.",
    "2": "Bad usage.",
    "130, 141, 143": "Stopped by Ctrl-C, a closed pipe or SIGTERM.",
}
COMPLETION = {
    "bash": 'eval "$(_ROADDMG_COMPLETE=bash_source roaddmg)"',
    "zsh": 'eval "$(_ROADDMG_COMPLETE=zsh_source roaddmg)"',
    "fish": "_ROADDMG_COMPLETE=fish_source roaddmg | source",
}


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("\b", "")
    plain = "".join(c if c.isascii() else rf"\[u{ord(c):04X}]" for c in escaped)
    return "\n".join(r"\&" + line if line[:1] == "." else line for line in plain.splitlines())


def definitions(terms: dict[str, str]) -> str:
    return "\n".join(f".TP\n\\fB{roff(term)}\\fR\n{roff(text)}" for term, text in terms.items())


def page(context: click.Context) -> str:
    command, name = context.command, context.command_path.replace(" ", "-")
    description, examples = inspect.cleandoc(command.help or "").split("\b\nExamples:\n")
    options = filter(
        None, (option.get_help_record(context) for option in command.get_params(context))
    )
    sections = {
        "NAME": roff(f"{name} - {command.get_short_help_str(200)}"),
        "SYNOPSIS": roff(" ".join([context.command_path, *command.collect_usage_pieces(context)])),
        "DESCRIPTION": "\n.PP\n".join(map(roff, description.strip().split("\n\n"))),
        "OPTIONS": definitions(dict(options)),
    }
    if isinstance(command, click.Group):
        summaries = {c.command_path: c.command.get_short_help_str(200) for c in children(context)}
        sections |= {"COMMANDS": definitions(summaries), "COMPLETION": definitions(COMPLETION)}
    related = ["roaddmg"] if context.parent else [f"roaddmg-{other}" for other in COMMANDS]
    sections |= {
        "EXAMPLES": f".nf\n{roff(inspect.cleandoc(chr(10) + examples))}\n.fi",
        "EXIT STATUS": definitions(EXIT_CODES),
        "SEE ALSO": roff(", ".join(f"{other}(1)" for other in related)),
    }
    title = f'.TH {name.upper()} 1 "" "roaddmg {__version__}" "roaddmg manual"\n.nh\n.ad l\n'
    return title + "".join(f".SH {heading}\n{body}\n" for heading, body in sections.items())


def children(root: click.Context) -> list[click.Context]:
    return [click.Context(cli.get_command(root, name), root, name) for name in COMMANDS]


def pages() -> dict[str, str]:
    root = click.Context(cli, info_name="roaddmg", **cli.context_settings)
    return {f"{c.command_path.replace(' ', '-')}.1": page(c) for c in [root, *children(root)]}


if __name__ == "__main__":
    for file, text in pages().items():
        Path(__file__).with_name(file).write_text(text)
