"""One HTML file that holds its own style, scripts, data and pictures."""

import base64
import gzip
import hashlib
import html
import io
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from PIL import Image

_STYLES = ("controls", "page", "map", "inspector", "queue", "print")
_SCRIPTS = (
    *("elements", "pictures", "decisions", "camera", "viewport", "drawing"),
    *("map", "legend", "inspector", "queue", "app"),
)
"""Joined in this order into one module, so each may use what those before it define."""
_INDEX_BYTES = 24
"""An upper bound on what the data spends to say where a picture belongs."""
_NOTES_BYTES = 4000
_log = logging.getLogger(__name__)


def encode_picture(pixels: NDArray[np.uint8], quality: int) -> bytes:
    """RGB or RGBA as WebP, at an effort that is twice as fast as the default and 10% larger."""
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "WEBP", quality=quality, method=2)
    return encoded.getvalue()


def page_bytes(pictures: Iterable[bytes]) -> int:
    """What pictures add to the size of a page."""
    return sum(len(picture) * 4 // 3 + _INDEX_BYTES for picture in pictures)


@dataclass
class Page:
    title: str
    credits: list[str]
    notes: list[str] = field(default_factory=list)
    """What the page lacks, for whoever reads it."""
    content: dict[str, Any] = field(default_factory=dict)
    pictures: list[bytes] = field(default_factory=list)
    """`content` names a picture by its position here."""

    def note(self, text: str, remedy: str) -> None:
        """Say what was given up, both on the page and to whoever makes it."""
        self.notes.append(text[0].upper() + text[1:] + ".")
        _log.warning("%s; %s", text, remedy)

    def render(self) -> bytes:
        """Data and pictures travel as base64, so no text of the user's can end up as markup."""
        data = {"title": self.title, "credits": self.credits, "notes": self.notes, **self.content}
        packed = gzip.compress(orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY), 6, mtime=0)
        blobs = b"\n".join(map(base64.b64encode, [packed, *self.pictures]))
        markup = Template(_static("page.html")).substitute(
            title=html.escape(self.title),
            style="\n".join(_static(f"{name}.css") for name in _STYLES),
            script="\n".join(_static(f"{name}.js") for name in _SCRIPTS),
            content=blobs.decode(),
            digest=hashlib.sha256(blobs).hexdigest()[:24],
        )
        return markup.encode()

    def room(self, max_bytes: float) -> int:
        """What is left for more pictures."""
        return int(max_bytes) - len(self.render()) - _NOTES_BYTES


def _static(name: str) -> str:
    return files("roaddmg.review.static").joinpath(name).read_text(encoding="utf-8")
