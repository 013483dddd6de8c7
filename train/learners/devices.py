"""`--device`, for the learners that use torch."""

import torch

from forage_ma.errors import ConfigError, quoted


def torch_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).split("\n")[0][:200]
        raise ConfigError(
            f"the device {quoted(name)} cannot be used here; try cpu, cuda or auto. {reason}"
        ) from None
    return device
