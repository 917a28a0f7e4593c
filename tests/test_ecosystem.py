"""Our configs and parts under MMPretrain's own tools, and under mim."""

import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import mmpretrain
import pytest
import yaml
from matplotlib import pyplot
from mmpretrain.registry import TRANSFORMS
from PIL import Image
from support import ROOT, SMOKE, assert_same_weights, calibration_of, mmda, run, write_image

from mmda_plugin.configs import load_config, recipe_overrides

STOCK_TOOLS = Path(mmpretrain.__file__).parent / '.mim/tools'
# Random weights stand in for downloads; the backbone tests cover loading real ones.
NO_TEXT = 'model.head.text.pretrained=None'
MIXES = {
    'md2a_on_resnet': [],
    'udsa_k_classes': [NO_TEXT],
    'sampler_on_concat': [],
    'fas_metric': [],
    'timm_backbone': ['model.backbone.pretrained=False', NO_TEXT],
    'mmpretrain_backbone': [NO_TEXT],
    'other_clip': ['model.backbone.pretrained=None', 'model.backbone.vision_cfg.layers=1'],
    'rgb_depth': ['model.backbone.pretrained=None', 'model.backbone.vision_cfg.layers=1'],
    'lora': ['model.backbone.pretrained=None', 'model.backbone.vision_cfg.layers=2', 'model.backbone.frozen_stages=1'],
    'stock_parts': ['model.backbone.pretrained=None', 'model.backbone.vision_cfg.layers=1'],
    'thermal': ['model.backbone.pretrained=None', 'model.backbone.vision_cfg.layers=1'],
}


def stock(monkeypatch, tool, *arguments):
    monkeypatch.setenv('LOCAL_RANK', '0')
    monkeypatch.setattr(sys, 'argv', [tool, *map(str, arguments)])
    runpy.run_path(str(STOCK_TOOLS / tool), run_name='__main__')


def test_every_mix_is_tried():
    assert {path.stem for path in (ROOT / 'configs/mixing').glob('*.py')} == set(MIXES)


@pytest.mark.parametrize('name', MIXES)
def test_a_mix_trains_and_tests_under_the_stock_tools(name, monkeypatch):
    classes = ['bird', 'cat', 'dog'] if name == 'udsa_k_classes' else ['attack', 'live']
    for number, path in enumerate(
        f'{part}/{kind}/{n}.jpg' for part in ('train', 'train_b', 'val') for kind in classes for n in 'ab'
    ):
        write_image(f'data/images/{path}', number)
    for number, folder in enumerate(
        f'{video}/{part}' for video in 'ab' for part in ('color', 'depth', 'ir', 'thermal')
    ):
        write_image(f'data/{folder}/1.jpg', number)
    Path('data/lists').mkdir()
    for part in (*[f'{domain}-{split}' for domain in 'CPW' for split in ('train', 'val')], 'S-test'):
        Path(f'data/lists/{part}.txt').write_text('a/color/1.jpg 1\nb/color/1.jpg 0\n')

    config = ROOT / f'configs/mixing/{name}.py'
    options = ['--work-dir', 'work', '--cfg-options', 'train_cfg.max_epochs=1', *MIXES[name]]
    stock(monkeypatch, 'train.py', config, *options)
    stock(monkeypatch, 'test.py', config, 'work/best.pth', '--out', 'out.json', '--out-item', 'metrics', *options)
    metrics = json.loads(Path('out.json').read_text())
    assert 0 <= metrics.get('hter', metrics.get('accuracy/top1')) <= 100
    assert Path('work/scores.csv').exists() == ('hter' in metrics)
    if name in ('rgb_depth', 'thermal'):
        assert len(calibration_of('work/best.pth')['thresholds']) == (3 if name == 'rgb_depth' else 15)


@pytest.mark.parametrize('package', ['mmpretrain', 'mmda_plugin'])
def test_mim_gives_the_results_of_our_own_commands(package, data_root):
    mmda('train', SMOKE, '--data-root', data_root, '--work-dir', 'ours')
    mmda('test', SMOKE, 'ours/best.pth', '--data-root', data_root, '--work-dir', 'ours')
    environment = dict(MMDA_DATA_ROOT=str(data_root))
    run('mim', 'train', package, SMOKE, '--work-dir', 'mim', **environment)
    run('mim', 'test', package, SMOKE, '--checkpoint', 'mim/best.pth', '--work-dir', 'mim', **environment)
    assert_same_weights('ours/best.pth', 'mim/best.pth')
    assert Path('mim/scores.csv').read_text() == Path('ours/scores.csv').read_text()


def test_mim_lists_the_plugin_and_the_index_claims_no_results():
    assert 'mmda-plugin' in run('mim', 'list').replace('_', '-')
    for model in yaml.safe_load((ROOT / 'model-index.yml').read_text())['Models']:
        assert (ROOT / model['Config']).is_file()
        assert not {'Weights', 'Results'} & set(model)


def test_a_config_outside_the_checkout_inherits_ours(data_root):
    shutil.copytree(data_root, 'data')
    Path('mine.py').write_text(
        "_base_ = __import__('mmda_plugin').config_path('mmda/smoke.py')\nmodel = dict(modalities=['ir'])\n"
    )
    mmda('train', 'mine.py')
    assert len(calibration_of('work_dirs/mine/best.pth')['thresholds']) == 1


@pytest.mark.parametrize('imports', ['mmda_plugin, mmpretrain', 'mmpretrain, mmda_plugin'])
def test_mmpretrain_lists_and_builds_our_models_by_name(imports):
    build = "mmpretrain.get_model('mmda_p1_cpw_s', backbone=dict(vision_cfg=dict(layers=1)))"
    printed = run('python', '-c', f"import {imports}; print(mmpretrain.list_models('mmda'), type({build}))")
    assert all(name in printed for name in ('mmda_plus_p1_psw_c', 'mmda_baseline_dadm', 'MMDAClassifier'))


@pytest.mark.parametrize('name', ['mmda/p1_cpw_s', 'baselines/vit', 'baselines/dadm'])
def test_get_flops_counts_every_modality(name, monkeypatch, capsys):
    load_config(f'{name}.py', overrides=recipe_overrides('smoke')).dump('tiny.py')
    stock(monkeypatch, 'analysis_tools/get_flops.py', 'tiny.py', '--shape', 32)
    blocks = 3 * 2 * 17 * 8 * 32**2  # the two MLPs of three images
    assert 1e6 * float(re.search(r'Flops: ([\d.]+)M', capsys.readouterr().out)[1]) > blocks


def test_browse_dataset_draws_the_modalities(data_root, monkeypatch):
    monkeypatch.setenv('MMDA_DATA_ROOT', str(data_root))
    stock(monkeypatch, 'visualization/browse_dataset.py', SMOKE, '-n', 1, '--not-show', '-o', 'out', '-m', 'pipeline')
    (picture,) = map(Image.open, Path('out').iterdir())
    assert picture.width > 3 * 32


def test_vis_scheduler_follows_a_schedule(monkeypatch, capsys):
    Path('mine.py').write_text(
        f"_base_ = {str(SMOKE)!r}\nparam_scheduler = dict(type='StepLR', step_size=1, gamma=0.5)"
    )
    tool = ['visualization/vis_scheduler.py', 'mine.py', '--not-show', '--save-path', 'rate.png']
    with pytest.raises(ValueError, match='--dataset-size'):
        stock(monkeypatch, *tool)
    stock(monkeypatch, *tool, '--dataset-size', 96)
    assert list(pyplot.gca().lines[0].get_ydata()) == [1e-3, 1e-3, 5e-4, 5e-4]


def test_a_tool_that_runs_the_pipeline_on_one_image_is_told_what_to_use():
    (step,) = load_config(SMOKE).test_dataloader.dataset.pipeline
    with pytest.raises(ValueError, match='mmda cam'):
        TRANSFORMS.build(step)({'img_path': 'face.jpg'})
