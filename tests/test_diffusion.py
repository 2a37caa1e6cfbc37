"""The real pipeline classes, with tiny random components."""

import numpy as np
import pytest
import torch
from commands import fails, run
from pairs import contents, draw_pair, load, properties, write_pairs

from roaddmg.synthesis.diffusion import DiffusionPainter
from roaddmg.synthesis.painter import Canvas
from roaddmg.synthesis.prompts import PROMPTS, DiffusionSettings

diffusers = pytest.importorskip("diffusers")
transformers = pytest.importorskip("transformers")


def tiny_vae(channels, **options):
    return diffusers.AutoencoderKL(
        block_out_channels=(4,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        latent_channels=channels,
        norm_num_groups=2,
        **options,
    )


def tiny_clip(kind):
    letters = [letter + end for letter in "abcdefghijklmnopqrstuvwxyz" for end in ("", "</w>")]
    vocab = {token: i for i, token in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    config = transformers.CLIPTextConfig(
        vocab_size=len(vocab),
        hidden_size=8,
        intermediate_size=8,
        projection_dim=8,
        num_hidden_layers=2,
        num_attention_heads=1,
        bos_token_id=0,
        eos_token_id=1,
    )
    return kind(config), transformers.CLIPTokenizer(vocab=vocab, merges=[], model_max_length=77)


def tiny_sd3():
    transformer = diffusers.SD3Transformer2DModel(
        sample_size=4,
        num_layers=1,
        attention_head_dim=8,
        num_attention_heads=1,
        joint_attention_dim=16,
        caption_projection_dim=8,
        pooled_projection_dim=16,
    )
    vae = tiny_vae(16, shift_factor=0.6, scaling_factor=1.5)
    clips = [part for _ in range(2) for part in tiny_clip(transformers.CLIPTextModelWithProjection)]
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler()
    return diffusers.StableDiffusion3Pipeline(transformer, scheduler, vae, *clips, None, None)


def tiny_sd():
    unet = diffusers.UNet2DConditionModel(
        sample_size=64,
        in_channels=9,
        block_out_channels=(4, 4),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=8,
        attention_head_dim=2,
        norm_num_groups=2,
    )
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    return diffusers.StableDiffusionInpaintPipeline(
        tiny_vae(4),
        *tiny_clip(transformers.CLIPTextModel),
        unet,
        scheduler,
        None,
        None,
        None,
        False,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diffusion")
    torch.manual_seed(0)
    tiny_sd3().save_pretrained(folder / "sd3")
    tiny_sd().save_pretrained(folder / "sd")
    write_pairs(folder / "pairs/wide", 2, shape=(41, 70))
    write_pairs(folder / "pairs/tall", 1, shape=(64, 32))
    options = ("--variants", 1, "--undamaged", 0, "--spill", 0)
    run("mask", folder / "pairs", *options, "-o", folder / "masks")
    return folder


@pytest.mark.parametrize("model", ["sd3", "sd"])
def test_only_the_mask_changes_at_any_size_and_batch(folder, tmp_path, model):
    command = ("inpaint", folder / "masks", "--model", folder / model, "--steps", 3)
    singly = properties(run(*command, "-o", tmp_path / "singly"))
    together = properties(run(*command, "--batch-size", 3, "-o", tmp_path / "together"))
    assert len(singly) == 3
    for sample, twin in zip(singly, together, strict=True):
        image, mask = load(sample, "image"), load(sample, "mask") > 0
        changed = (image != load(sample, "original")).any(2)
        assert not changed[~mask].any() and changed[mask].mean() > 0.95
        assert np.abs(image.astype(int) - load(twin, "image")).max() <= 1
        # Random weights reproduce nothing, which the screening must notice.
        assert "background" in sample["rejected"]


def test_the_prompt_steers_it_and_belongs_to_the_folder(folder, tmp_path):
    command = ("inpaint", folder / "masks", "--model", folder / "sd3", "--steps", 3, "--prompt")
    run(*command, "flood", "-o", tmp_path / "flood")
    run(*command, "lava", "-o", tmp_path / "lava")
    assert contents(tmp_path / "flood") != contents(tmp_path / "lava")
    assert "other settings (prompts" in fails(*command, "lava", "-o", tmp_path / "flood")


def test_sd3_gets_the_papers_settings_a_narrow_road_and_its_shift_back(folder, monkeypatch):
    """With the denoising stood still, the output must be the VAE's own round trip."""
    image = draw_pair(shape=(32, 48))[0]
    mask = np.zeros((32, 48), bool)
    mask[10:14] = True
    seen = {}

    def encode_only(pipeline, **arguments):
        seen.update(arguments)
        pixels = pipeline.image_processor.preprocess(arguments["image"])
        latents = pipeline.vae.encode(pixels).latent_dist.sample(torch.Generator().manual_seed(0))
        seen["round_trip"] = pipeline.vae.decode(latents).sample[0].permute(1, 2, 0).clamp(-1, 1)
        encoded = pipeline._encode_vae_image(pixels, torch.Generator().manual_seed(0))
        return diffusers.ImagePipelineOutput(encoded)

    monkeypatch.setattr(diffusers.StableDiffusion3InpaintPipeline, "__call__", encode_only)
    painter = DiffusionPainter(DiffusionSettings(str(folder / "sd3")), device="cpu")
    [painted] = painter.paint([Canvas(image, mask, 0.5, np.random.default_rng(0))])
    np.testing.assert_allclose(painted, 127.5 * (seen["round_trip"] + 1), atol=0.6)
    assert [seen[key] for key in ("num_inference_steps", "guidance_scale", "strength")] == [
        100,
        3,
        0.8,
    ]
    assert seen["prompt"][0] in PROMPTS.values() and "intact" in seen["negative_prompt"][0]
    assert np.array(seen["mask_image"][0])[::8, 0].tolist() == [0, 255, 0, 0]


def test_a_missing_model_says_what_to_do(folder, tmp_path):
    line = fails("inpaint", folder / "masks", "--model", folder / "pairs", "-o", tmp_path)
    assert "hf auth login" in line and "--engine paste" in line
    # Nothing was painted, so the folder is free for other settings.
    run("inpaint", folder / "masks", "-o", tmp_path)
