"""The torch loop, as far as a CPU can show it."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from commands import fails
from painted import Town, area_of

from roaddmg.core.errors import RoaddmgError
from roaddmg.models.file import Model, ModelInfo, save_model
from roaddmg.models.runtime import load_runtime
from roaddmg.models.windows import in_windows

torch = pytest.importorskip("torch")

from roaddmg.models.network import RoleNetwork, load_network, weights_of  # noqa: E402
from roaddmg.models.torch_runtime import Batcher, HalfPrecision  # noqa: E402

PIXELS = np.random.default_rng(0).integers(0, 256, (1, 64, 96, 3), np.uint8)


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    info = ModelInfo("roads", "compact", outputs=["road", "debris"], resolution_m=0.5, stride=4)
    return Model(info, weights_of(RoleNetwork(info).net))


def serve_together(forward, size, shapes):
    """Call a Batcher from a thread per shape, all waiting before the first is served."""
    batcher = Batcher(forward, size)
    inputs = [torch.full(shape, number) for number, shape in enumerate(shapes)]
    with ThreadPoolExecutor(len(shapes)) as pool:
        with batcher._turn:
            futures = [pool.submit(batcher, pixels) for pixels in inputs]
            while len(batcher._waiting) < len(shapes):
                time.sleep(0.001)
        for pixels, future in zip(inputs, futures, strict=True):
            assert torch.equal(future.result(), pixels * 2)


def test_a_model_without_a_graph_runs_in_torch(model, tmp_path):
    town = Town(tmp_path)
    save_model(model, town.model)
    seen = area_of(town.predict(town.image(), "--shift", "0,0"), "coverage")
    assert seen.area == pytest.approx(200 * 160, rel=1e-3)


def test_half_precision_agrees_with_full(model):
    half = HalfPrecision(load_network(model))(torch.from_numpy(PIXELS))
    assert half.dtype == torch.float32
    assert np.abs(half.numpy() - load_runtime(model, "cpu")(PIXELS)).max() < 0.01


def test_an_overflow_in_half_precision_is_repeated_in_full():
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.constant_(layer.weight, 1000)
    assert HalfPrecision(layer)(torch.tensor([[1000.0]])).item() == 1e6


def test_blocks_of_one_shape_share_a_batch():
    batches = []
    serve_together(lambda x: batches.append(tuple(x.shape)) or x * 2, 4, [(1, 2)] * 6 + [(1, 3)])
    assert sorted(batches) == [(1, 3), (2, 2), (4, 2)]


def test_the_batch_backs_off_when_memory_runs_out():
    sizes = []

    def forward(pixels):
        sizes.append(len(pixels))
        if len(pixels) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return pixels * 2

    serve_together(forward, 8, [(1, 2)] * 8)
    assert sizes == [8, 4, 2, 2, 2, 2]


def test_no_memory_for_one_block_is_one_line():
    def forward(_pixels):
        raise RuntimeError("MPS backend out of memory")

    with pytest.raises(RoaddmgError, match="--device cpu"):
        Batcher(forward, 8)(torch.zeros(1, 2))


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_gpu_agrees_with_the_cpu_or_is_refused(model, tmp_path, device):
    if getattr(torch, device).is_available():
        with ThreadPoolExecutor(4) as pool:
            found = np.stack(list(pool.map(load_runtime(model, device), [PIXELS] * 12)))
        assert np.abs(found - load_runtime(model, "cpu")(PIXELS)).max() < 0.01
    else:
        assert "--device cpu" in fails(*Town(tmp_path).command("a.tif", "--device", device))


@pytest.mark.parametrize(("window", "stride"), [(32, 4), (48, 1), (50, 4), (100, 1)])
def test_small_windows_join_without_seams(window, stride):
    sides = set()

    def copying(batch):
        sides.update(batch.shape[1:3])
        planes = batch[:, ::stride, ::stride].transpose(0, 3, 1, 2).astype(np.float32)
        planes[..., [0, -1], :] = planes[..., [0, -1]] = -1
        return planes

    pixels = np.random.default_rng(0).integers(0, 256, (2, 96, 288, 3), np.uint8)
    info = ModelInfo("roads", "compact", window=window, stride=stride)
    joined = in_windows(copying, info)(pixels)
    assert np.array_equal(joined, pixels[:, ::stride, ::stride].transpose(0, 3, 1, 2))
    assert max(sides) < window + 16
