"""Print the paper's Tables 1 to 6 as Markdown, ours beside its own: tables.py FOLDER MODEL..."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

Figures = dict[str, tuple[float | None, ...]]

LABELS = {
    "unet": "U-Net",
    "unet++": "U-Net++",
    "swin-unet": "Swin U-Net",
    "d-linknet": "D-LinkNet",
    "segformer": "SegFormer",
    "u2net-rgb": "U²-Net without the prior",
    "u2net": "U²-Net",
    "wtconv": "+ WTConv",
    "msra": "+ MSRA",
    "dysample": "+ DySample",
    "vrd-u2net": "VRD-U2Net",
}
HEADINGS = {
    "miou": "mIoU",
    "iou": "IoU",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "seconds": "Seconds",
    "intact.iou": "Intact IoU",
    "damaged.iou": "Damaged IoU",
    "by_feature.f1_flagging_all": "F1 of flagging all",
}

# Each table's title, its columns as paths into the scores, and what Qu et al. (2026) print.
TABLES: list[tuple[str, Sequence[str], Figures]] = [
    (
        "1. Networks",
        ("miou", "precision", "f1"),
        {
            "unet": (0.791, 0.814, 0.803),
            "unet++": (0.803, 0.823, 0.813),
            "swin-unet": (0.822, 0.832, 0.827),
            "d-linknet": (0.805, 0.834, 0.820),
            "segformer": (0.839, 0.847, 0.843),
            "u2net": (0.814, 0.851, 0.834),
            "vrd-u2net": (0.884, 0.931, 0.916),
        },
    ),
    (
        "2. The road prior",
        ("intact.iou", "damaged.iou", "miou", "precision", "f1"),
        {
            "u2net-rgb": (0.625, 0.582, 0.729, 0.642, 0.686),
            "u2net": (0.830, 0.798, 0.814, 0.851, 0.834),
        },
    ),
    (
        "3. The modules, over both classes",
        ("miou", "precision", "f1"),
        {
            "u2net": (0.814, 0.851, 0.834),
            "wtconv": (0.839, 0.861, 0.849),
            "msra": (0.861, 0.892, 0.872),
            "dysample": (0.879, 0.924, 0.909),
            "vrd-u2net": (0.884, 0.931, 0.916),
        },
    ),
    (
        "4. The modules, on intact road",
        ("intact.iou", "intact.precision", "intact.f1"),
        {
            "u2net": (0.830, 0.868, 0.850),
            "wtconv": (0.855, 0.878, 0.865),
            "msra": (0.878, 0.910, 0.890),
            "dysample": (0.896, 0.942, 0.927),
            "vrd-u2net": (0.902, 0.950, 0.934),
        },
    ),
    (
        "5. The modules, on damaged road",
        ("damaged.iou", "damaged.precision", "damaged.f1"),
        {
            "u2net": (0.798, 0.834, 0.818),
            "wtconv": (0.823, 0.844, 0.833),
            "msra": (0.844, 0.874, 0.854),
            "dysample": (0.862, 0.906, 0.891),
            "vrd-u2net": (0.866, 0.912, 0.898),
        },
    ),
    (
        "6. A real city, by feature",
        (
            "by_feature.precision",
            "by_feature.recall",
            "by_feature.f1",
            "seconds",
            "by_feature.f1_flagging_all",
        ),
        {
            "unet": (None,) * 5,
            "unet++": (0.328, 0.418, 0.373, 215, None),
            "swin-unet": (0.423, 0.518, 0.471, 292, None),
            "d-linknet": (0.378, 0.476, 0.427, 158, None),
            "segformer": (0.512, 0.587, 0.550, 265, None),
            "u2net-rgb": (None,) * 5,
            "u2net": (0.462, 0.597, 0.529, 186, None),
            **dict.fromkeys(("wtconv", "msra", "dysample"), (None,) * 5),
            "vrd-u2net": (0.582, 0.723, 0.653, 203, None),
        },
    ),
]


def read_scores(folder: Path, model: str) -> dict:
    pixels, city, seconds = (
        json.loads((folder / f"{model}.{ending}").read_text())
        for ending in ("pixels.json", "city.json", "city.seconds")
    )
    return {**pixels, "by_feature": city["by_feature"], "seconds": seconds}


def cell(scores: dict, column: str, published: float | None) -> str:
    *groups, measure = column.split(".")
    ours = (scores[groups[0]] if groups else scores)[measure]
    digits = 0 if measure == "seconds" else 3
    text = "undefined" if ours is None else f"{ours:.{digits}f}"
    return text if published is None else f"{text} ({published:.{digits}f})"


def main(folder: Path, models: Sequence[str]) -> None:
    scores = {model: read_scores(folder, model) for model in models}
    print("The paper's figures are in brackets.")
    for title, columns, paper in TABLES:
        headings = [HEADINGS.get(name) or HEADINGS[name.split(".")[-1]] for name in columns]
        print(f"\n## Table {title}\n\n| Model | {' | '.join(headings)} |")
        print("|---" * (len(columns) + 1) + "|")
        for model in (model for model in paper if model in scores):
            cells = (cell(scores[model], *pair) for pair in zip(columns, paper[model], strict=True))
            print(f"| {LABELS[model]} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
