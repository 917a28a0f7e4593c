"""A threshold belongs to the precision of the scores that set it."""

import numpy as np
import onnx
import pytest
import torch
from support import SMOKE, calibration_of, captures_of, mmda, rows_of, train_smoke

from mmda_plugin import FASInferencer


@pytest.fixture
def hardware(monkeypatch):
    def become(*native):
        monkeypatch.setattr('mmda_plugin.models.classifiers.base.native_precisions', lambda device: native)

    return become


@pytest.mark.parametrize(
    ('trained_on', 'deployed_on', 'used'),
    [('fp32', 'bf16', 'fp32'), ('bf16', 'bf16', 'bf16'), ('bf16', 'fp32', 'fp32'), ('fp16', 'bf16', 'fp32')],
)
def test_scoring_defaults_to_the_precision_of_the_thresholds(data_root, hardware, trained_on, deployed_on, used):
    options = ['model.precision=auto', 'model.head.depth=1', 'train_cfg.max_epochs=1']
    hardware(trained_on, 'fp32')
    train_smoke(data_root, 'work', *options)
    assert calibration_of('work/best.pth')['precision'] == trained_on

    hardware(deployed_on, 'fp32')
    captures = captures_of(data_root)
    by_default, asked, other = (
        [result['score'] for result in FASInferencer('work/best.pth', precision=precision)(captures)]
        for precision in (None, used, {'fp32': 'bf16', 'bf16': 'fp32'}[used])
    )
    assert by_default == asked != other
    mmda('test', SMOKE, 'work/best.pth', '--data-root', data_root, '--work-dir', 'work', '--cfg-options', *options)
    assert [float(row['score']) for row in rows_of('work/scores.csv')] == pytest.approx(asked, abs=1e-5)


def test_calibrating_and_exporting_record_the_precision(trained, data_root):
    captures = data_root / 'lists/S-test.txt'
    assert 'in bf16' in mmda('calibrate', trained / 'best.pth', captures, '--precision', 'bf16', '--out', 'mine.pth')
    mmda('export', 'mine.pth', '--out', 'mine.onnx')
    for name in ('mine.pth', 'mine.onnx'):
        calibration = FASInferencer(name).calibration
        assert (calibration.precision, calibration.origin['source']) == ('bf16', 'calibrate')


def test_fp32_and_an_export_keep_the_weights_as_bf16_thresholds_saw_them(trained, data_root):
    checkpoint = torch.load(trained / 'best.pth')
    checkpoint['calibration']['precision'] = 'bf16'
    torch.save(checkpoint, 'bf16.pth')
    for name, weights in checkpoint['state_dict'].items():
        if '.resblocks.' in name and '.ln_' not in name:
            factor = 1.702 if 'c_fc' in name else 1 / 1.702 if 'c_proj.weight' in name else 1  # QuickGELU's
            weights.copy_((weights * factor).bfloat16().float() / factor)
    checkpoint['calibration']['precision'] = 'fp32'
    torch.save(checkpoint, 'rounded.pth')
    mmda('export', 'bf16.pth', '--out', 'bf16.onnx')

    def scores(path):
        return np.array([result['score'] for result in FASInferencer(path)(captures_of(data_root))])

    expected = scores('rounded.pth')
    shift = np.abs(scores(trained / 'best.pth') - expected).max()
    assert max(np.abs(scores(path) - expected).max() for path in ('bf16.pth', 'bf16.onnx')) < shift / 5

    mmda('export', 'bf16.pth', '--out', 'small.onnx', '--int8', data_root / 'lists/S-test.txt')
    assert [node.op_type for node in onnx.load('small.onnx').graph.node].count('MatMulInteger') == 2 * 4 + 2
    # New thresholds in fp32 are for the weights as they are.
    for name, path in (('a', 'bf16.pth'), ('b', trained / 'best.pth')):
        mmda('calibrate', path, data_root / 'lists/S-test.txt', '--out', f'{name}.pth')
    assert calibration_of('a.pth') == calibration_of('b.pth')
