from importlib.util import find_spec

import numpy as np
import pytest
import torch
from torch.nn import functional

from roaddmg.core.errors import RoaddmgError
from roaddmg.models.file import Model, ModelInfo, load_model, save_model
from roaddmg.models.network import RoleNetwork, load_network, weights_of
from roaddmg.models.onnx_runtime import OnnxRuntime
from roaddmg.nets.attention import MSRA, SCSE
from roaddmg.nets.dysample import VectorDySample
from roaddmg.nets.registry import ARCHITECTURES, build_network
from roaddmg.nets.wtconv import WTConv
from roaddmg.training.onnx_graph import to_onnx

HAS_BASELINES = bool(find_spec("segmentation_models_pytorch"))
MODULES = {"wtconv": WTConv, "msra": MSRA, "dysample": VectorDySample, "scse": SCSE}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pixels(count, height, width, channels):
    batch = torch.randint(256, (count, height, width, channels), dtype=torch.uint8)
    batch[..., 3:] //= 240
    return batch


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_contract(arch, tmp_path):
    entry = ARCHITECTURES[arch]
    if entry.builder.startswith("baselines") and not HAS_BASELINES:
        pytest.skip("needs the baselines extra")
    inputs = ["red", "green", "blue", *["prior"] * entry.prior]
    info = ModelInfo(
        "roads", arch, {}, inputs, ["debris", "road"], resolution_m=0.5, stride=entry.stride
    )
    network = RoleNetwork(info)

    logits = network.logits(pixels(2, 37, 51, len(inputs)))
    size = (-(-37 // entry.stride), -(-51 // entry.stride))
    assert {tuple(each.shape) for each in logits} == {(2, 2 + entry.three_classes, *size)}
    sum(each.square().mean() for each in logits).backward()
    for name, parameter in network.named_parameters():
        # The library's U-Net keeps a layer for Swin's missing half-size level that it never calls.
        if parameter.grad is not None or not entry.builder.startswith("baselines"):
            assert parameter.grad.isfinite().all(), name

    save_model(Model(info, weights_of(network.net)), tmp_path / "model.safetensors")
    loaded = load_network(load_model(tmp_path / "model.safetensors"))
    other = pixels(2, 64, 96, len(inputs))
    with torch.no_grad():
        expected = loaded(other)
        torch.testing.assert_close(expected, network.eval()(other), atol=0.02, rtol=0)

    if f"{arch}-lite" in ARCHITECTURES:
        return  # Its lite size has the same graph, and exports in half the time.
    graph = to_onnx(loaded, pixels(1, 96, 64, len(inputs)), {0: "batch", 1: "height", 2: "width"})
    np.testing.assert_allclose(OnnxRuntime(graph, 1)(other.numpy()), expected, atol=1e-4)


@pytest.mark.skipif(HAS_BASELINES, reason="the extra is installed")
def test_a_baseline_names_its_extra():
    with pytest.raises(RoaddmgError, match=r"\[baselines\]"):
        build_network("unet", 4, 3, {})


@pytest.mark.parametrize(("size", "count"), [("", 43_995_469), ("-lite", 1_128_333)])
def test_with_every_module_off_it_is_u2net(size, count):
    with torch.device("meta"):
        network = build_network(f"vrd-u2net{size}", 3, 1, dict.fromkeys(MODULES, False))
    assert sum(parameter.numel() for parameter in network.parameters()) == count


@pytest.mark.parametrize(("name", "count"), [*zip(MODULES, (4, 5, 5, 2), strict=True)])
def test_each_module_switches_on_alone_and_works_without_a_prior(name, count):
    network = build_network("u2net-lite", 3, 3, {name: True})
    assert sum(isinstance(module, MODULES[name]) for module in network.modules()) == count
    assert [each.shape for each in network(torch.randn(2, 3, 9, 11))] == [(2, 3, 9, 11)] * 7


def test_haar_bands_and_their_inverse():
    a, b, c, d = 1, 2, 4, 8
    bands = WTConv(1).split(torch.tensor([[[[a, b], [c, d]]]]).float()).flatten()
    assert (2 * bands).tolist() == [a + b + c + d, a + b - c - d, a - b + c - d, a - b - c + d]
    layer, x = WTConv(3), torch.randn(2, 3, 7, 10)
    torch.testing.assert_close(layer.merge(layer.split(x)), functional.pad(x, (0, 0, 0, 1)))


def test_wtconv_starts_with_a_tenth_of_the_bands():
    layer, x = WTConv(3), torch.randn(1, 3, 9, 8)
    with torch.no_grad():
        for convolution in (layer.base, layer.bands):
            convolution.weight.zero_()[..., 2, 2] = 1
        torch.testing.assert_close(layer(x), 1.1 * x + layer.base.bias[:, None, None])


def test_half_open_gates():
    x = torch.randn(1, 32, 5, 7)
    for layer, gain in ((MSRA(32), 1 + 0.5 * 0.5), (SCSE(32), 0.5 + 0.5)):
        for parameter in layer.parameters():
            torch.nn.init.zeros_(parameter)
        torch.testing.assert_close(layer(x), gain * x)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 0.02)])
def test_zero_offsets_are_bilinear_upsampling_even_far_from_the_origin(dtype, tolerance):
    layer, x = VectorDySample(8, 1).to(dtype), torch.randn(2, 8, 3, 301).to(dtype)
    torch.nn.init.zeros_(layer.offset.weight)
    expected = functional.interpolate(x.float(), scale_factor=2, mode="bilinear")
    sampled = layer(x, torch.ones(2, 1, 3, 301)).float()
    torch.testing.assert_close(sampled, expected, atol=tolerance, rtol=0)


def test_the_prior_sets_how_far_samples_move():
    layer, ramp = VectorDySample(4, 1), torch.arange(9.0).expand(1, 4, 9, 9)
    with torch.no_grad():
        layer.offset.weight.zero_()
        layer.offset.bias.fill_(1)
        layer.scope.weight[:, -1] = 50
        off, on = (layer(ramp, torch.full((1, 1, 9, 9), v))[0, 0, 8, 8].item() for v in (0.0, 1.0))
    assert (off, on) == pytest.approx((3.75 + 0.25 * 0.5, 3.75 + 0.25))
