"""The paper's engine: text-guided inpainting with diffusers (Qu et al. 2026, 2.1.2)."""

import logging
import warnings
from collections import defaultdict
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from roaddmg.core.errors import InputError, RoaddmgError, require
from roaddmg.core.samples import Mask, Pixels
from roaddmg.models.runtime import choose_device
from roaddmg.synthesis.painter import Canvas
from roaddmg.synthesis.prompts import PROMPTS, DiffusionSettings

MAX_SIDE_PX = 1536
"""Where SD3's position embedding ends."""

_MULTIPLE_PX = 16
_LATENT_CELL_PX = 8
_log = logging.getLogger(__name__)


class DiffusionPainter:
    """Loads its checkpoint when first asked to paint, so a finished folder costs nothing."""

    threads = 1

    def __init__(
        self,
        settings: DiffusionSettings,
        *,
        device: str = "auto",
        batch_size: int = 1,
        half: bool = True,
        offload: bool = False,
    ) -> None:
        require("diffusion", "torch", "diffusers", "transformers", "accelerate")
        if settings.steps * settings.strength < 1:
            raise InputError("--steps times --strength is under 1, which paints nothing; raise one")
        if settings.guidance <= 1 and settings.negative_prompt:
            _log.warning("with --guidance of 1 or less, the negative prompt is ignored")
        self.settings: dict[str, Any] = {"engine": "diffusion", **asdict(settings)}
        self.batch_size = batch_size
        self._wanted = settings
        self._device = choose_device(device)
        self._half = half and self._device != "cpu"
        self._offload = offload and self._device != "cpu"

    def paint(self, canvases: list[Canvas]) -> list[Pixels]:
        by_shape = defaultdict(list)
        for index, canvas in enumerate(canvases):
            by_shape[canvas.mask.shape].append(index)
        painted: dict[int, Pixels] = {}
        for indices in by_shape.values():
            painted.update(zip(indices, self._run([canvases[i] for i in indices]), strict=True))
        return [painted[index] for index in range(len(canvases))]

    def _run(self, canvases: list[Canvas]) -> list[Pixels]:
        import torch

        wanted = self._wanted
        height, width = canvases[0].mask.shape
        if max(height, width) > MAX_SIDE_PX:
            raise InputError(
                f"an image of {width}×{height} px is over the diffusion engine's limit of "
                f"{MAX_SIDE_PX}; cut the images smaller before mask"
            )
        # Padded, not resized, which would change the ground resolution.
        padding = [(0, -height % _MULTIPLE_PX), (0, -width % _MULTIPLE_PX)]
        images = [Image.fromarray(np.pad(c.image, [*padding, (0, 0)], "reflect")) for c in canvases]
        prompts = [wanted.prompts[c.rng.integers(len(wanted.prompts))] for c in canvases]
        try:
            with torch.no_grad():
                decoded = self._generate(
                    prompt=[PROMPTS.get(prompt, prompt) for prompt in prompts],
                    negative_prompt=[wanted.negative_prompt] * len(canvases),
                    image=images,
                    mask_image=[_whole_cells(np.pad(c.mask, padding)) for c in canvases],
                    height=images[0].height,
                    width=images[0].width,
                    num_inference_steps=wanted.steps,
                    guidance_scale=wanted.guidance,
                    strength=wanted.strength,
                    # On the CPU, so that a seed gives the same noise on every device.
                    generator=[
                        torch.Generator().manual_seed(int(c.rng.integers(2**63))) for c in canvases
                    ],
                )
        except torch.OutOfMemoryError as error:
            raise RoaddmgError(
                f"{wanted.model}: the GPU's memory is full; "
                "try --offload, --no-t5 or a smaller --batch-size"
            ) from error
        if not np.isfinite(decoded).all():
            raise RoaddmgError(f"{wanted.model}: gave pixels that are not numbers; try --no-half")
        return list(np.rint(255 * decoded[:, :height, :width]).astype(np.uint8))

    def _generate(self, **arguments: Any) -> Any:
        """N×H×W×3, from 0 to 1."""
        pipeline = self._pipeline
        if not _is_sd3(type(pipeline).__name__):
            return pipeline(**arguments, output_type="np").images
        # SD3's pipeline leaves the shift out when it decodes, which tints all that it paints.
        latents = pipeline(**arguments, output_type="latent").images
        vae = pipeline.vae
        decoded = vae.decode(latents / vae.config.scaling_factor + vae.config.shift_factor).sample
        pipeline.maybe_free_model_hooks()
        return pipeline.image_processor.postprocess(decoded, output_type="np")

    @cached_property
    def _pipeline(self) -> Any:
        import diffusers
        import torch
        import transformers

        if not _log.isEnabledFor(logging.DEBUG):
            warnings.filterwarnings("ignore", module="huggingface_hub")
            for library in (diffusers, transformers):
                library.utils.logging.set_verbosity_error()
                library.utils.logging.disable_progress_bar()
        model, loader = self._wanted.model, diffusers.AutoPipelineForInpainting
        try:
            index = loader.load_config(model)
            pipeline = loader.from_pretrained(
                model,
                dtype=torch.float16 if self._half else torch.float32,
                **dict.fromkeys(self._parts_left_out(index)),
            )
        except (OSError, ValueError, KeyError) as error:
            raise InputError(
                f"{model}: is not an inpainting checkpoint that can be loaded "
                f"({str(error).splitlines()[0]:.120}); check the name or folder; if it is gated, "
                "accept its licence on huggingface.co and run `hf auth login`; "
                "or use --engine paste"
            ) from error
        pipeline.set_progress_bar_config(disable=True)
        if self._offload:
            pipeline.enable_model_cpu_offload(device=self._device)
            return pipeline
        return pipeline.to(self._device)

    def _parts_left_out(self, index: dict[str, Any]) -> list[str]:
        if _is_sd3(index["_class_name"]):
            has_t5 = any(index.get("text_encoder_3") or ())
            return [] if self._wanted.t5 and has_t5 else ["text_encoder_3", "tokenizer_3"]
        return []


def _is_sd3(pipeline_class: str) -> bool:
    return pipeline_class.startswith("StableDiffusion3")


def _whole_cells(mask: Mask) -> Image.Image:
    """The pipeline keeps one pixel of each latent cell, and would lose a narrow road."""
    cell = _LATENT_CELL_PX
    touched = mask.reshape(mask.shape[0] // cell, cell, -1, cell).any((1, 3))
    return Image.fromarray(touched.repeat(cell, 0).repeat(cell, 1) * np.uint8(255))
