import json
from pathlib import Path

import numpy as np
import pytest
import torch
from support import assert_same_weights, calibration_of, captures_of, mmda, rows_of

from mmda_plugin import FASInferencer
from mmda_plugin.decision.subsets import subset_masks
from mmda_plugin.deploy import distill, lessons
from mmda_plugin.deploy.student import soft_labels
from mmda_plugin.models import RidgeHead

TINY = ['model.backbone.pretrained=False', 'model.backbone.stages=1']


@pytest.fixture
def teach(trained, data_root):
    """From all 240 captures, without their labels."""
    lines = [line for path in sorted(data_root.glob('lists/*')) for line in path.read_text().splitlines()]
    Path('all.txt').write_text('\n'.join(line.rpartition(' ')[0] for line in lines))

    def command(out, *flags, captures='all.txt', steps=6, options=(), status=0):
        arguments = [trained / 'best.pth', captures, '--data-root', data_root, '--out', out, '--steps', steps, *flags]
        return mmda('distill', *arguments, '--cfg-options', *TINY, *options, status=status)

    return command


def test_a_student_follows_its_teacher_and_is_an_ordinary_checkpoint(teach, trained, data_root):
    report = teach('student.pth', steps=60, options=['model.data_preprocessor.augments=[]', 'model.head.penalty=0.01'])
    assert float(report.splitlines()[8].split('|')[3]) >= 75
    assert sorted(path.name for path in Path().glob('*student*')) == ['student.pth']

    teacher, student = FASInferencer(trained / 'best.pth'), FASInferencer('student.pth')
    captures = [one for name in data_root.glob('lists/*') for one in captures_of(data_root, name.stem)]
    for mask in subset_masks(3)[:3]:
        cut = [{name: one[name] for name, used in zip(one, mask, strict=True) if used} for one in captures]
        theirs, ours = (np.array([result['is_live'] for result in model(cut)]) for model in (teacher, student))
        assert ours.sum() == pytest.approx(theirs.sum(), abs=1)
    assert student(np.full((80, 80, 3), 128, np.uint8), on_error='report')[0]['reason'] == 'dead_sensor'

    places = ['--data-root', data_root, '--work-dir', 'work']
    mmda('test', 'mmda_edge/student.py', 'student.pth', *places, '--cfg-options', *TINY)
    scores = [result['score'] for result in student(captures_of(data_root))]
    assert scores == pytest.approx([float(row['score']) for row in rows_of('work/scores.csv')], abs=1e-4)
    assert json.loads(Path('work/metrics.json').read_text())['seen_before'] == 25

    mmda('calibrate', 'student.pth', data_root / 'lists/S-val.txt', '--out', 'mine.pth')
    mmda('export', 'mine.pth', '--out', 'mine.onnx', '--int8', data_root / 'lists/S-train.txt')
    exact, rounded = ([one['score'] for one in FASInferencer(name)(captures)] for name in ('mine.pth', 'mine.onnx'))
    assert 0 < np.abs(np.subtract(exact, rounded)).max() < 0.1


def test_an_interrupted_run_resumes_to_the_same_student(teach, monkeypatch):
    teach('whole.pth')
    monkeypatch.setattr(distill, 'SECONDS_BETWEEN_SAVES', 0)
    steps, loss = [], RidgeHead.loss_by_labels

    def interrupted(head, *arguments):
        steps.extend([1] * head.training)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return loss(head, *arguments)

    monkeypatch.setattr(RidgeHead, 'loss_by_labels', interrupted)
    teach('cut.pth', status=130)
    steps.append(1)
    monkeypatch.setattr(lessons, '_margins', None)  # the teacher is not asked again
    teach('cut.pth')
    assert len(steps) == 5 + 3
    assert_same_weights('whole.pth', 'cut.pth')
    assert 'already exists' in teach('cut.pth', status=1)


def test_a_student_has_no_verdict_for_modalities_that_it_was_not_taught(teach, data_root):
    teach('student.pth', '--modalities', 'rgb')
    assert list(calibration_of('student.pth')['thresholds']) == ['rgb']
    assert not FASInferencer('student.pth')(captures_of(data_root)[0], on_error='report')[0]['is_live']


def test_captures_of_one_verdict_teach_nothing(teach, trained, data_root):
    captures = [one for camera in 'WCPS' for one in captures_of(data_root, f'{camera}-test')]
    results = FASInferencer(trained / 'best.pth')(captures)
    live = [one for one, result in zip(captures, results, strict=True) if result['is_live']]
    Path('live.txt').write_text('\n'.join(' '.join(map(str, one.values())) for one in live))
    assert 'and 0 attacks' in teach('student.pth', captures='live.txt', status=1)
    assert not Path('student.pth').exists()


def test_soft_labels_are_a_half_on_the_threshold_whatever_the_teachers_scale():
    margins = np.array([[-2.0], [0], [1], [np.nan]]) * [1, 30]
    labels = soft_labels(margins)
    torch.testing.assert_close(labels[:, 0], labels[:, 1], equal_nan=True)
    assert labels[0, 0] < labels[1, 0] == 0.5 < labels[2, 0] < 1


@pytest.mark.parametrize('command', ['distill', 'calibrate'])
def test_a_checkpoint_is_never_written_under_an_exports_name(command, trained, data_root):
    printed = mmda(command, trained / 'best.pth', data_root / 'lists/S-val.txt', '--out', 'model.onnx', status=1)
    assert 'would be taken for an export' in printed
