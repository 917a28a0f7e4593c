"""A threshold belongs to the precision of the scores that set it."""

import pytest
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
