"""Files of every released format still open. Each is from a tiny model on synthetic faces, written by its release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.runner import Runner
from support import calibration_of, mmda, rows_of

from mmda_plugin import FASInferencer

HERE = Path(__file__).parent
CALIBRATED = [0.4893087, 0.4884311], [0.4884831, 0.4887018]
REFITTED = [0.959125, 0.282209], [0.5, 0.5]


@pytest.mark.parametrize(
    ('name', 'opened_as', 'scores', 'thresholds'),
    [
        ('format_1.ckpt', 'model.pth', [0.418144, 0.449838], [0.455541, 0.46592]),
        ('format_1_calibrated.ckpt', 'model.pth', *CALIBRATED),
        ('format_1_export.bin', 'model.onnx', *CALIBRATED),
        ('format_2.ckpt', 'model.pth', *CALIBRATED),
        ('format_3.ckpt', 'model.pth', *REFITTED),
        ('format_2_export.bin', 'model.onnx', *REFITTED),
        ('format_3_edge.ckpt', 'model.pth', [0.174961, 0.56311], [0.4466844, 0.389161]),
        ('format_3_student.ckpt', 'model.pth', [0.022324, 0.167125], [0.3639838, 0.2859513]),
    ],
)
def test_a_model_keeps_its_scores_and_thresholds(name, opened_as, scores, thresholds):
    pixels = (np.arange(32 * 32 * 3).reshape(32, 32, 3) * 7 % 256).astype(np.uint8)
    captures = [dict(rgb=pixels, depth=pixels[::-1, :, 0], ir=pixels[:, ::-1, 1]), pixels]
    results = FASInferencer(shutil.copy(HERE / name, opened_as), guarded=())(captures)
    assert [result['score'] for result in results] == pytest.approx(scores, abs=5e-5)
    assert [result['threshold'] for result in results] == pytest.approx(thresholds, abs=1e-6)


def test_format_1_keeps_its_origin_and_its_rounding_when_it_is_written_anew():
    mmda('export', HERE / 'format_1_calibrated.ckpt', '--out', 'slim.pth')
    assert calibration_of('slim.pth')['origin'] == {'source': 'calibrate', 'goal': 'The EER', 'captures': 15}
    model = FASInferencer('slim.pth', precision='bf16').scorer.model
    images = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    assert torch.equal(model.encode(images, 32), model.encode(images.bfloat16().float(), 32))


def test_a_format_1_score_file_keeps_its_figures():
    figures = json.loads(mmda('metrics', HERE / 'format_1_scores.csv', '--json'))
    assert (figures['eer'], figures['auc']) == pytest.approx((48.3333333, 46))


@pytest.fixture
def saved_config(data_root):
    """The config that the interrupted run left in its work directory."""
    config = Config(torch.load(HERE / 'format_1_interrupted.ckpt')['config'])
    for stage in ('train', 'val', 'test'):
        config[f'{stage}_dataloader'].dataset.data_root = str(data_root)
    config.dump('saved.py')
    return 'saved.py'


def test_an_interrupted_format_1_run_resumes_at_its_place_in_the_schedule(saved_config):
    Path('old').mkdir()
    shutil.copy(HERE / 'format_1_interrupted.ckpt', 'old/epoch_1.pth')
    # Stopping short leaves the cosine schedule at a rate that tells where it was.
    longer = ['--cfg-options', 'train_cfg.max_epochs=2', 'param_scheduler.T_max=3']
    mmda('train', saved_config, '--work-dir', 'old', '--resume', *longer)
    mmda('train', saved_config, '--work-dir', 'new', *longer)
    old, new = (torch.load(f'{name}/epoch_2.pth') for name in ('old', 'new'))
    assert old['meta']['iter'] == new['meta']['iter'] == old['optimizer']['state'][0]['step'] == 4
    assert 0 < old['optimizer']['param_groups'][0]['lr'] == new['optimizer']['param_groups'][0]['lr'] < 1e-3
    assert [epoch['epoch'] for epoch in old['history']] == [1, 2]


def test_a_plain_runner_tests_format_1_or_says_what_its_config_lacks(saved_config):
    config = Config.fromfile(saved_config)
    config.merge_from_dict(dict(work_dir='work', load_from=str(HERE / 'format_1_calibrated.ckpt')))
    with pytest.raises(ValueError, match='CalibratedTestLoop'):
        Runner.from_cfg(config).test()
    config.merge_from_dict({'test_cfg.type': 'CalibratedTestLoop', 'default_hooks.calibration.type': 'CalibrationHook'})
    assert Runner.from_cfg(config).test()['threshold'] == pytest.approx(CALIBRATED[1][0], abs=1e-6)
    assert len(rows_of('work/scores.csv')) == 25
