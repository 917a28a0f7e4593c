"""The registered model parts."""

from .augment import PhotometricAugment
from .backbones.open_clip import OpenCLIPBackbone
from .classifiers.base import FASModel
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
    'FASModel',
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
