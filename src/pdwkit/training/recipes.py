"""How a recurrent model learns: the paper's way, and a quicker one."""

import math
from dataclasses import dataclass

from pdwkit.settings import ModelSettings


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Settings of Adam on cross-entropy."""

    learning_rate: float
    epochs: int
    search_range: tuple[float, float]
    batch: int = 128
    # The encoder has few weights, each of which must move far; the dense layers have many.
    encoder_rate_factor: float = 1.0
    # Rise to the learning rate, then fall to zero along a cosine.
    anneal: bool = False
    # One steep batch can undo a recurrent layer at a high rate.
    max_gradient_norm: float = math.inf
    # Start with the inputs centred and magnified, so that the first layer is not almost linear.
    input_gain: float | None = None

    def rate_share(self, done: float) -> float:
        """Return the share of the learning rate to use when a share `done` of the steps is done."""
        if not self.anneal:
            return 1.0
        return min(done / _WARM_UP_SHARE, 1.0) * (1 + math.cos(math.pi * done)) / 2


_WARM_UP_SHARE = 0.02

RECIPES = {
    "paper": Recipe(learning_rate=1e-5, epochs=1000, search_range=(5e-6, 5e-5)),
    "fast": Recipe(
        learning_rate=2e-3,
        epochs=10,
        search_range=(3e-4, 3e-3),
        encoder_rate_factor=10.0,
        anneal=True,
        max_gradient_norm=1.0,
        input_gain=8.0,
    ),
}


def recipe_of(settings: ModelSettings) -> Recipe:
    """Return the recipe that `settings` names."""
    return RECIPES[settings.preset]
