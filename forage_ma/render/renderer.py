"""The render modes of an environment."""

from typing import Any

from forage_ma.engine.scene import Scene
from forage_ma.errors import unknown
from forage_ma.render.text import as_text

RENDER_MODES = ["ansi"]
RENDER_FPS = 8


class Renderer:
    def __init__(self, mode: str | None) -> None:
        if mode is not None and mode not in RENDER_MODES:
            raise unknown("render_mode", mode, RENDER_MODES)
        self.mode = mode

    def render(self, scene: Scene) -> Any:
        return as_text(scene) if self.mode == "ansi" else None

    def close(self) -> None:
        """Close the window, if one is open."""

    def __reduce__(self) -> tuple:
        return Renderer, (self.mode,)
