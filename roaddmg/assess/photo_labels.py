"""What people say of their photos: by the folder they are in, by a mask, or in a table."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roaddmg.core.errors import InputError
from roaddmg.core.tables import read_table

PHOTO_ENDINGS = frozenset(
    {".jpg", ".jpeg", ".png", ".heic", ".heif", ".avif", ".webp", ".tif", ".tiff", ".bmp"}
)
_CELLS = {"0": 0, "1": 1, "?": math.nan}
_WHOLE_CLIP = {"start_s": 0, "end_s": math.inf}
_MASK = "_mask.png"
_WORDS = dict.fromkeys(("damage", "damaged", "1", "true", "yes"), True) | dict.fromkeys(
    ("intact", "nodamage", "undamaged", "0", "false", "no"), False
)


class Label(NamedTuple):
    path: Path
    name: str
    """The path as the table gives it, or below the folder."""
    damaged: bool
    mask: Path | None = None
    patches: NDArray[np.float32] | None = None
    """From a table: 1, 0 or NaN for each patch."""
    group: str = ""
    """The folder below `damage/` or `intact/`, as when each video's frames have their own."""
    span: tuple[float, float] = (0, math.inf)
    """The seconds of a video that it speaks of."""

    @property
    def located(self) -> bool:
        return self.mask is not None or self.patches is not None

    def shares(self, rows: int, columns: int) -> NDArray[np.float32] | None:
        """The damaged share of each cell of a grid over the photo, if that is known."""
        drawn = _read_mask(self.mask) if self.mask else self.patches
        return None if drawn is None else regrid(drawn, rows, columns)


def regrid(values: NDArray[np.float32], rows: int, columns: int) -> NDArray[np.float32]:
    """Averages over the cells of another grid on the same picture."""
    return np.asarray(Image.fromarray(values).resize((columns, rows), Image.Resampling.BOX))


def files_under(folder: Path, endings: frozenset[str]) -> list[Path]:
    """Files at any depth, without masks or hidden ones such as macOS's `._` companions."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in endings
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not (path.name.endswith(_MASK) or path.parent.name == "masks" or path.is_dir())
    )


def read_labels(source: Path) -> list[Label]:
    """From `damage/` and `intact/` folders, photos with masks, or a CSV file."""
    labels = list(_from_folder(source) if source.is_dir() else _from_table(source))
    if not labels:
        raise InputError(
            f"{source}: has no labelled photos; sort them into damage/ and intact/, "
            "or put NAME_mask.png beside each"
        )
    return labels


def _word(text: str) -> str:
    return re.sub(r"[\s_-]|[.,]0+$", "", text.lower())


def _from_folder(folder: Path) -> Iterator[Label]:
    for path in files_under(folder, PHOTO_ENDINGS):
        places = (
            path.with_name(f"{path.stem}{_MASK}"),
            path.parent / "masks" / f"{path.stem}.png",
            path.parent.parent / "masks" / f"{path.stem}.png",
        )
        name = str(path.relative_to(folder))
        names = (folder.resolve().name, *path.relative_to(folder).parent.parts)
        depths = [i for i, part in enumerate(names) if not part.isdigit() and _word(part) in _WORDS]
        if mask := next((place for place in places if place.is_file()), None):
            yield Label(path, name, bool(_read_mask(mask).any()), mask)
        elif depths:
            verdict, *below = names[depths[-1] :]
            yield Label(path, name, _WORDS[_word(verdict)], group="/".join(below))


def _read_mask(path: Path) -> NDArray[np.float32]:
    try:
        with Image.open(path) as image:
            values = np.asarray(image if len(image.getbands()) == 1 else image.convert("L"))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: is not a readable mask; save it again as PNG") from error
    return (values > 0).astype(np.float32)


def _from_table(path: Path) -> Iterator[Label]:
    columns = {
        "source": ("file", "filename", "path", "photo", "image", "name"),
        "damaged": ("damage", "label", "class"),
    }
    for line, row in read_table(path, columns):
        where = f"{path}, line {line}"
        verdict = _WORDS.get(_word(row["damaged"]))
        if verdict is None:
            raise InputError(f"{where}: {row['damaged']!r} is not a label; write damage or intact")
        grid = [[_CELLS.get(cell) for cell in cells] for cells in row.get("patches", "").split("/")]
        if any(None in cells or len(cells) != len(grid[0]) for cells in grid):
            raise InputError(f"{where}: patches must be rows of 0, 1 or ?, such as 01?/011")
        try:
            span = [float(row.get(k, "").replace(",", ".") or v) for k, v in _WHOLE_CLIP.items()]
        except ValueError as error:
            raise InputError(f"{where}: start_s and end_s must be numbers of seconds") from error
        photo = path.parent / row["source"].replace("\\", "/")
        patches = np.array(grid, np.float32) if grid[0] else None
        yield Label(photo, row["source"], verdict, patches=patches, span=(span[0], span[1]))
