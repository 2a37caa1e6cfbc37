"""Average a model's weights with those of its fine-tuning. Usage: average.py FIRST SECOND OUTPUT"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from roaddmg.models.file import load_model, save_model

first, second = map(load_model, sys.argv[1:3])
weights = {
    name: np.asarray(first.weights[name] / 2 + tensor / 2, tensor.dtype)
    for name, tensor in second.weights.items()
}
save_model(replace(second, weights=weights), Path(sys.argv[3]))
