"""Running transforms that were written for one image on all the modalities of a capture."""

import random
from collections.abc import Callable

import numpy as np
import torch
from mmpretrain.registry import TRANSFORMS
from PIL import Image

from ..errors import MMDAError


@TRANSFORMS.register_module()
class LoadCapture:
    """Stands in a pipeline for what the dataset does itself, and answers tools that run it on one image."""

    def __call__(self, results: dict) -> dict:
        raise MMDAError(
            'This model reads a capture of several images, and not one through a pipeline. For heat maps use '
            '`mmda cam`, and for scores `mmda infer` or FASInferencer.'
        )


def transform_capture(pipeline: Callable[[dict], dict | None], pixels: np.ndarray, present: list[bool]) -> np.ndarray:
    """Pass each present modality of uint8 ``pixels`` (M, 3, S, S) through ``pipeline`` as a BGR ``img``.

    Each meets the same random numbers, so a flip or a crop keeps them aligned.
    """
    size, transformed = pixels.shape[-2:], pixels.copy()
    before = random.getstate(), np.random.get_state(), torch.get_rng_state()
    for slot in np.flatnonzero(present):
        random.setstate(before[0])
        np.random.set_state(before[1])
        torch.set_rng_state(before[2])
        image = np.ascontiguousarray(pixels[slot, ::-1].transpose(1, 2, 0))
        try:
            image = np.asarray((pipeline(dict(img=image, img_shape=size, ori_shape=size)) or {})['img'])
        except KeyError as error:
            raise MMDAError(
                f"The dataset's pipeline found no {error}. Its transforms get a decoded `img` and must leave one: "
                'leave out those that load or pack, such as LoadImageFromFile and PackInputs.'
            ) from None
        if image.ndim != 3 or image.shape[2] != 3 or image.min() < 0:
            raise MMDAError("The dataset's pipeline must leave levels in 0..255, (H, W, 3). The model normalises.")
        picture = Image.fromarray(image[..., ::-1].clip(0, 255).round().astype(np.uint8))
        transformed[slot] = np.asarray(picture.resize(size, Image.Resampling.BILINEAR)).transpose(2, 0, 1)
    return transformed
