"""What MMEngine's Runner needs to train and test MMDA. Importing this registers every part of the plugin."""

from .. import models  # isort: skip  (first, as it decides how MMPretrain may be imported)
from ..datasets import batches, dataset, sampler
from ..evaluation import metric
from . import checkpoint_hook, data_check, embeddings, progress, results, runner, train_step, validation

__all__ = [
    'batches',
    'checkpoint_hook',
    'data_check',
    'dataset',
    'embeddings',
    'metric',
    'models',
    'progress',
    'results',
    'runner',
    'sampler',
    'train_step',
    'validation',
]
