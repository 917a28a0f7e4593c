"""The registered model parts."""

from importlib.util import find_spec

import mmpretrain.utils.dependency
from mmengine.utils import digit_version

if mmpretrain.utils.dependency.WITH_MULTIMODAL and find_spec('transformers'):
    from importlib.metadata import version

    # MMPretrain's multimodal models import names that transformers 5 removed, which breaks all its models.
    mmpretrain.utils.dependency.WITH_MULTIMODAL = digit_version(version('transformers')) < digit_version('5.0.0')

from .augment import PhotometricAugment
from .backbones.open_clip import OpenCLIPBackbone
from .classifiers.flip import FLIPClassifier, FLIPHead
from .classifiers.mmda import MMDAClassifier
from .data_preprocessor import FASDataPreprocessor
from .heads.baselines import LinearProbeHead, ZeroShotHead
from .heads.udsa import UDSAHead
from .losses.rs2 import RS2Loss
from .necks.md2a import MD2ANeck
from .sensors import SensorAugment

__all__ = [
    'FASDataPreprocessor',
    'FLIPClassifier',
    'FLIPHead',
    'LinearProbeHead',
    'MD2ANeck',
    'MMDAClassifier',
    'OpenCLIPBackbone',
    'PhotometricAugment',
    'RS2Loss',
    'SensorAugment',
    'UDSAHead',
    'ZeroShotHead',
]
