"""The registered model parts."""

from .augment import CutoutAugment, PhotometricAugment
from .backbones.imagenet_vit import ImageNetViT
from .backbones.open_clip import OpenCLIPBackbone
from .backbones.short_clip import ShortCLIPBackbone
from .backbones.timm_stages import TimmStages
from .classifiers.base import FASModel
from .classifiers.dadm import DADMClassifier
from .classifiers.flex_vit import FlexViTClassifier
from .classifiers.flip import FLIPClassifier, FLIPHead
from .classifiers.mmda import MMDAClassifier
from .classifiers.mmdg import MMDGClassifier
from .data_preprocessor import FASDataPreprocessor
from .heads.baselines import LinearProbeHead, ZeroShotHead
from .heads.ridge import RidgeHead
from .heads.udsa import UDSAHead
from .losses.prototypes import PrototypeLoss
from .losses.rs2 import RS2Loss
from .necks.md2a import MD2ANeck
from .necks.standardise import StandardiseNeck
from .sensors import SensorAugment

__all__ = [
    'CutoutAugment',
    'DADMClassifier',
    'FASDataPreprocessor',
    'FASModel',
    'FLIPClassifier',
    'FLIPHead',
    'FlexViTClassifier',
    'ImageNetViT',
    'LinearProbeHead',
    'MD2ANeck',
    'MMDAClassifier',
    'MMDGClassifier',
    'OpenCLIPBackbone',
    'PhotometricAugment',
    'PrototypeLoss',
    'RS2Loss',
    'RidgeHead',
    'SensorAugment',
    'ShortCLIPBackbone',
    'StandardiseNeck',
    'TimmStages',
    'UDSAHead',
    'ZeroShotHead',
]
