"""Times, as cameras, loggers and people write them."""

import re
from datetime import UTC, datetime, timedelta

_MAX_OFFSET_S = 100 * 365 * 86400
_YEARS = range(1900, 2200)


def parse_time(text: str) -> datetime:
    """ISO 8601, in UTC unless it has a zone, or seconds or milliseconds since 1970."""
    text = text.strip().upper().removesuffix("UTC").strip()
    if re.fullmatch(r"\d{10}(\d{3})?([.,]\d*)?", text):
        count = float(text.replace(",", "."))
        time = datetime.fromtimestamp(count / 1000 if count >= 1e10 else count, UTC)
    elif re.search(r"\d[T ]\d", text):
        time = datetime.fromisoformat(re.sub(r"^(\d{4})[/.:](\d\d)[/.:]", r"\1-\2-", text))
    else:
        time = None
    if time is None or time.year not in _YEARS:
        raise ValueError(f"{text!r} is not a date and time such as 2023-02-07T09:30:00Z")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def parse_offset(text: str) -> timedelta:
    """Seconds, `3h`, or HH:MM[:SS], with a sign."""
    if match := re.fullmatch(r"([+-]?)(\d{1,5}):(\d\d)(?::(\d\d))?", text):
        hours, minutes, rest = (int(part or 0) for part in match.groups()[1:])
        seconds = float(f"{match[1]}{hours * 3600 + minutes * 60 + rest}")
    else:
        seconds = float(text[:-1]) * 3600 if text.endswith("h") else float(text.removesuffix("s"))
    if not abs(seconds) < _MAX_OFFSET_S:
        raise ValueError(f"{text!r} is not an offset such as -10800 or -03:00")
    return timedelta(seconds=seconds)


def format_time(time: datetime) -> str:
    precision = "milliseconds" if time.microsecond else "seconds"
    return time.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")
