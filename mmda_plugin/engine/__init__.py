"""What MMEngine's Runner needs to train and test our models. Importing this registers its parts."""

from . import checkpoint_hook, data_check, embeddings, progress, results, runner, test_loop, train_loops, validation

__all__ = [
    'checkpoint_hook',
    'data_check',
    'embeddings',
    'progress',
    'results',
    'runner',
    'test_loop',
    'train_loops',
    'validation',
]
