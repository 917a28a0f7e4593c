"""open_clip's private names. Its public constructors build both towers at once, and we need one at a time."""

from typing import Any


def build_image_tower(width: int, settings: dict[str, Any], quick_gelu: bool) -> Any:
    from open_clip.model import _build_vision_tower

    return _build_vision_tower(width, settings, quick_gelu)


def build_text_tower(width: int, settings: dict[str, Any], quick_gelu: bool) -> Any:
    from open_clip.model import _build_text_tower

    return _build_text_tower(width, settings, quick_gelu)
