import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from mmengine.optim import OptimWrapper
from mmengine.registry import init_default_scope
from mmpretrain.registry import DATASETS, MODELS
from support import ROOT, run
from torch.utils.data import default_collate

from mmda_plugin.configs import load_config, read_config, recipe_overrides
from mmda_plugin.datasets.layout import find_lists
from mmda_plugin.errors import MMDAError

NAMES = sorted(
    path.relative_to(ROOT / 'configs').as_posix()
    for path in (ROOT / 'configs').rglob('*.py')
    if path.parent.name not in ('_base_', 'mixing', 'recipes') and path.stem != 'own_camera'
)


def test_the_recipe_is_the_papers():
    config = load_config('mmda/p1_cpw_s.py')
    optimizer = config.optim_wrapper.optimizer
    assert (optimizer.type, optimizer.lr, optimizer.weight_decay) == ('AdamW', 5e-6, 1e-3)
    assert (config.train_dataloader.batch_size, config.train_cfg.max_epochs) == (576, 100)


def test_a_recipe_is_the_same_in_a_file_and_as_overrides():
    folders = {'frozen': 'mmda/frozen'}
    for family in ('plus', 'edge'):
        folders |= {family: f'mmda_{family}', f'{family}_frozen': f'mmda_{family}/frozen'}
    for recipe, name in folders.items():
        composed = load_config('mmda/p1_psw_c.py', 'work', overrides=recipe_overrides(recipe))
        assert load_config(f'{name}/p1_psw_c.py', 'work').to_dict() == composed.to_dict()


def test_each_splits_domains_are_written_once():
    files = [path.name for path in (ROOT / 'configs').rglob('p*.py') if 'domains=' in path.read_text()]
    assert len(files) == len(set(files)) == 6


@pytest.mark.parametrize('name', NAMES)
def test_a_config_builds_and_takes_a_step(name, data_root):
    init_default_scope('mmpretrain')
    overrides = recipe_overrides('smoke')
    if 'plus' in name:
        overrides['model.backbone.vision_cfg.layers'] = 9
    if 'student' in name:
        overrides = {'model.backbone.pretrained': False}
    if 'flip' in name:
        overrides['model.head.text_cfg'] = dict(width=16, heads=2, layers=1)
    config = load_config(name, overrides=overrides)
    sources, targets = config.val_dataloader.dataset.domains, config.test_dataloader.dataset.domains
    assert sorted(sources + targets) == list('CPSW')
    if '/p' in name and 'pairing' not in name:
        assert f'_{"".join(sources)}_{"".join(targets)}'.lower() in name

    dataset = DATASETS.build(config.test_dataloader.dataset | {'data_root': data_root})
    items = [dataset[row] for row in range(4)]
    batch = {key: default_collate([item[key] for item in items]) for key in ('inputs', 'present')}
    batch['data_samples'] = [item['data_samples'] for item in items]
    assert batch['present'][0].tolist() == [True, '_no_depth' not in name, not name.endswith('_ir.py')]
    model = MODELS.build(config.model)
    model.init_weights()
    if config.train_cfg:
        assert config.train_dataloader.dataset.domains == sources
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        optimizer.zero_grad = lambda: None
        assert model.train_step(batch, OptimWrapper(optimizer))['loss'].isfinite()
        # A parameter without a gradient would stop distributed training.
        assert all(weights.grad is not None for weights in model.parameters() if weights.requires_grad)
    with torch.no_grad():
        assert all(0 <= sample.pred_score[1] <= 1 for sample in model.eval().test_step(batch))


def test_a_dataset_builds_where_no_runner_has_set_a_scope(data_root):
    program = (
        'from mmda_plugin.configs import load_config; from mmpretrain.registry import DATASETS\n'
        "print(len(DATASETS.build(load_config('mmda/p1_cpw_s.py').test_dataloader.dataset)), 'captures')"
    )
    assert '25 captures' in run('python', '-c', program, MMDA_DATA_ROOT=str(data_root))


@pytest.mark.parametrize(('domain', 'advice'), [('own', 'mmda prepare folder'), ('W', 'licence agreement')])
def test_a_missing_list_says_how_to_get_that_kind(domain, advice):
    with pytest.raises(MMDAError, match=advice):
        find_lists(Path('data'), [domain], 'train')


@pytest.mark.parametrize(('imports', 'is_found'), [(['mmda_plugin'], False), ('my_parts', True)])
def test_the_users_folders_are_searched_only_for_a_config_that_needs_them(monkeypatch, imports, is_found):
    monkeypatch.setattr(sys, 'path', list(filter(None, sys.path)))
    Path('my_parts.py').touch()
    Path('stray.py').touch()
    Path('mine.py').write_text(f'custom_imports = dict(imports={imports!r})')
    read_config(Path('mine.py'))
    assert bool(sys.modules.pop('my_parts', None)) == bool(find_spec('stray')) == is_found
