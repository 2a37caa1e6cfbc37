"""Pretrained weights from the Hugging Face hub."""

from safetensors.torch import load_file
from torch import Tensor

from roaddmg.core.errors import InputError


def hub_weights(repository: str) -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download

    try:
        return load_file(hf_hub_download(repository, "model.safetensors"))
    except OSError as error:
        raise InputError(
            f"{repository}: the pretrained encoder could not be downloaded; "
            "connect to huggingface.co once, or start from a model with --init"
        ) from error
