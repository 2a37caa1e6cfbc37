"""Images with a mask beside them, as DeepGlobe names them: 104_sat.jpg and 104_mask.png."""

from pathlib import Path

from roaddmg.core.sample_folder import SETTINGS

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")


def images_in(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    """The images in and below a folder, without masks, hidden files and folders of samples."""
    images = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            if not (path / SETTINGS).exists():
                images += images_in(path, suffixes)
        elif path.suffix.lower() in suffixes and not path.stem.lower().endswith("_mask"):
            images.append(path)
    return images


def pair_name(image: Path) -> str:
    return image.stem.removesuffix("_sat")


def mask_beside(image: Path) -> Path | None:
    endings = (ending for suffix in IMAGE_SUFFIXES for ending in (suffix, suffix.upper()))
    masks = (image.with_name(f"{pair_name(image)}_mask{ending}") for ending in endings)
    return next((mask for mask in masks if mask.is_file()), None)
