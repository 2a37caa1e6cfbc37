import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

from roaddmg.core.errors import InputError
from roaddmg.models.file import SHIPPED, Model, ModelInfo, load_model, save_model

INFO = ModelInfo("roads", "compact", resolution_m=0.5)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "m.safetensors"


def encoded(**changes):
    description = {"format_version": 1, **asdict(INFO), **changes}
    return save({"w": np.ones(3, np.float16)}, {"roaddmg": json.dumps(description)})


def test_weights_are_halved_unless_they_would_overflow(path):
    weights = {"small": np.float32([0.5]), "huge": np.float32([1e6]), "count": np.array(7)}
    save_model(Model(INFO, weights, b"graph"), path)
    model = load_model(path)
    assert (model.info, model.graph) == (INFO, b"graph")
    assert {name: w.dtype.name for name, w in model.weights.items()} == {
        "small": "float16",
        "huge": "float32",
        "count": "int64",
    }
    assert model.weights == weights


@pytest.mark.parametrize("name", ["roads", "photos", "mlp38"])
def test_shipped_models_are_small_and_open_without_torch(name):
    assert (SHIPPED / f"{name}.safetensors").stat().st_size <= 15e6
    check = (
        "import sys; from roaddmg.models.file import load_model; "
        f"m = load_model({name!r}); "
        "assert m.graph and m.info.licence and 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encoded(format_version=2), "upgrade roaddmg"),
        (encoded(task="photos"), "is a model for photos"),
        (encoded()[:-2], "is damaged"),
        (save({"w": np.ones(1)}), "not a roaddmg model"),
    ],
    ids=["newer", "other task", "cut short", "foreign"],
)
def test_unusable_files_name_the_cause(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_model(path, "roads")


@given(st.integers(0, len(encoded())), st.binary(max_size=4), st.integers(0, 4))
def test_damaged_bytes_give_a_model_or_a_clear_error(path, place, inserted, removed):
    path.write_bytes(encoded()[:place] + inserted + encoded()[place + removed :])
    with suppress(InputError):
        assert load_model(path).info.stride > 0


@given(st.sampled_from(["format_version", "extra", *asdict(INFO)]), JSON)
def test_any_description_gives_a_model_or_a_clear_error(path, key, value):
    path.write_bytes(encoded(**{key: value}))
    with suppress(InputError):
        assert 0 < load_model(path, "roads").info.resolution_m <= 100
