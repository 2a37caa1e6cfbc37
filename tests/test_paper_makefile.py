import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAPER = Path(__file__).parents[1] / "examples/paper"


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_full_scale_follows_the_paper(tmp_path):
    command = ["make", "-n", "-j8", "-f", PAPER / "Makefile", "PAIRS=pairs", "CEMS=cems.zip"]
    plan = subprocess.check_output(command, cwd=tmp_path, text=True)
    trainings = [line for line in plan.splitlines() if "roaddmg train" in line]
    assert len(trainings) == 11 and all("--preset paper" in line for line in trainings)
    assert any(
        "u2net --set wtconv=true --set msra=true --set dysample=true" in t for t in trainings
    )
    assert plan.count("--spill 0") == plan.count("--engine diffusion") == 1
    assert plan.count("--shift 0,0") == plan.count("--possibly intact") == 11
    assert plan.count("/2023-02-13/") == 4


def test_the_tables_put_our_figures_beside_the_papers(tmp_path):
    one_class = {"iou": 0.25, "precision": None, "f1": 0.4}
    city = {"precision": 0.1, "recall": 0.2, "f1": 0.133, "f1_flagging_all": 0.3}
    results = {
        "pixels.json": {"miou": 0.5, **one_class, "intact": one_class, "damaged": one_class},
        "city.json": {"by_feature": city},
        "city.seconds": 7,
    }
    for ending, result in results.items():
        (tmp_path / f"u2net.{ending}").write_text(json.dumps(result))
    command = [sys.executable, PAPER / "tables.py", tmp_path, "u2net"]
    tables = subprocess.check_output(command, encoding="utf-8")
    assert tables.count("## Table") == tables.count("| U²-Net |") == 6
    assert "| U²-Net | 0.500 (0.814) | undefined (0.851) | 0.400 (0.834) |" in tables
    assert "| 0.100 (0.462) | 0.200 (0.597) | 0.133 (0.529) | 7 (186) | 0.300 |" in tables
