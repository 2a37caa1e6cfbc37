"""The paper's other baselines, from segmentation_models.pytorch."""

from functools import partial

from torch import Tensor, nn
from torch.nn import functional

from roaddmg.core.errors import InputError, require

_MULTIPLE = 32


class Baseline(nn.Module):
    """`decoder` and `encoder` are that library's names, such as `unet` and `resnet34`."""

    def __init__(self, inputs: int, outputs: int, decoder: str, encoder: str) -> None:
        super().__init__()
        require("baselines", "segmentation_models_pytorch")
        from segmentation_models_pytorch import create_model

        # Otherwise Swin accepts only the size that it was published at.
        options = {"strict_img_size": False} if "swin" in encoder else {}
        self._create = partial(
            create_model, decoder, encoder, in_channels=inputs, classes=outputs, **options
        )
        self._encoder_name = encoder
        try:
            self.model = self._create(encoder_weights=None)
        except (KeyError, RuntimeError) as error:
            raise InputError(
                f"{decoder} on {encoder}: is not in segmentation_models.pytorch; check the names"
            ) from error

    def load_pretrained(self) -> None:
        from_timm = self._encoder_name.startswith("tu-")
        try:
            pretrained = self._create(encoder_weights=from_timm or "imagenet")
        except OSError as error:
            raise InputError(
                f"{self._encoder_name}: its weights could not be downloaded; "
                "connect to huggingface.co once, or give --no-pretrained"
            ) from error
        self.model.encoder.load_state_dict(pretrained.encoder.state_dict())

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        right, below = ((_MULTIPLE - side % _MULTIPLE) % _MULTIPLE for side in (width, height))
        logits: Tensor = self.model(functional.pad(x, (0, right, 0, below)))
        return logits[..., :height, :width]
