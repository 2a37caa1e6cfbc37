"""Errors that a user can act on. Each is one line: the file, the cause and the remedy."""

from importlib.util import find_spec


class RoaddmgError(Exception):
    """A failure that is not a bug. Commands print it and exit 1."""


class InputError(RoaddmgError):
    """An input is missing, broken, ambiguous or unsuitable."""


class OutputError(RoaddmgError):
    """An output cannot be written where it was asked for."""


def require(extra: str, *modules: str) -> None:
    """Name the install command unless all `modules`, which come with `extra`, are installed."""
    for module in modules:
        if find_spec(module) is None:
            raise RoaddmgError(
                f"{module} is not installed; in roaddmg's source folder, "
                f"run: pip install '.[{extra}]'"
            )
