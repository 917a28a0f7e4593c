"""What must be settled before ``mmpretrain.models`` is first imported."""

import warnings
from importlib.metadata import version

from mmengine.utils import digit_version
from mmpretrain.utils import dependency

# mmcv-lite says this on import, about an operator that nothing here uses.
warnings.filterwarnings('ignore', message='Fail to import ``MultiScaleDeformableAttention')

# MMPretrain's multimodal models import names that transformers 5 removed, which breaks all its models.
if dependency.WITH_MULTIMODAL and digit_version(version('transformers')) >= digit_version('5.0.0'):
    dependency.WITH_MULTIMODAL = False
