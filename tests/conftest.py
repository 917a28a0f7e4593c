import gc
import os

# Two test processes share two cores.
os.environ.setdefault('OMP_NUM_THREADS', '1')

import pytest
from support import SMOKE, mmda

from mmda_plugin.datasets.synthetic import generate


def pytest_collection_finish():
    gc.freeze()  # or every full collection would sweep all of PyTorch


def pytest_sessionfinish():
    gc.unfreeze()  # or Triton would report its objects as leaked


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('MMDA_CACHE', str(tmp_path / 'cache'))
    monkeypatch.delenv('MMDA_DATA_ROOT', raising=False)


@pytest.fixture(scope='session')
def data_root(tmp_path_factory):
    """20 training, 15 validation and 25 test captures from each camera. Tests only read it."""
    root = tmp_path_factory.mktemp('synthetic')
    generate(root, subjects=(4, 3, 5))
    return root


@pytest.fixture(scope='session')
def trained(tmp_path_factory, data_root):
    """The work directory of a smoke run, trained and tested. Tests only read it."""
    work_dir = tmp_path_factory.mktemp('trained')
    places = ['--data-root', data_root, '--work-dir', work_dir]
    mmda('train', SMOKE, *places, '--cfg-options', 'train_cfg.max_epochs=3', 'optim_wrapper.optimizer.lr=3e-3')
    mmda('test', SMOKE, work_dir / 'best.pth', *places)
    return work_dir
