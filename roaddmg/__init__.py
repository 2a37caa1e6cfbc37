"""Find earthquake-damaged roads in satellite imagery, street photos and dashcam video."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi. Each loads its libraries when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
