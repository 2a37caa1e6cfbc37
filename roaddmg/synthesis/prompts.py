"""What the diffusion engine is asked for. The numbers are the paper's; the words are ours."""

from dataclasses import dataclass

_VIEW = "high-resolution satellite image, seen from straight above, "
PROMPTS = {
    "rubble": _VIEW + "earthquake road damage, street buried under the grey concrete rubble "
    "and debris of collapsed buildings",
    "landslide": _VIEW + "road damage, road buried under the bare soil and rocks of a landslide",
    "subgrade": _VIEW + "road damage, subgrade failure, broken and sunken pavement, exposed earth",
    "flood": _VIEW + "road damage, road under muddy flood water and sediment",
}


@dataclass(frozen=True)
class DiffusionSettings:
    model: str = "stabilityai/stable-diffusion-3-medium-diffusers"
    prompts: tuple[str, ...] = ("rubble", "landslide", "subgrade")
    """Keys of `PROMPTS`, or free text. Each sample draws one."""
    negative_prompt: str = "intact road, clean road, smooth asphalt, lane markings, blurry, text"
    steps: int = 100
    guidance: float = 3.0
    strength: float = 0.8
    t5: bool = True
