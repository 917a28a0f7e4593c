"""Depth in a form that the thresholds never met can reject a capture, but never let one in."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import SMOKE, calibration_of, captures_of, mmda, rows_of

from mmda_plugin import FASInferencer


@pytest.fixture
def in_millimetres(data_root):
    captures = captures_of(data_root)
    for number, capture in enumerate(captures):
        levels = np.asarray(Image.open(capture['depth'])).astype(np.uint16)
        capture['depth'] = Path(f'{number}.png').resolve()
        Image.fromarray((900 - levels) * (levels > 20)).save(capture['depth'])
    rows = [f'{" ".join(map(str, capture.values()))} {int(n % 5 < 2)}' for n, capture in enumerate(captures)]
    Path('raw.txt').write_text('\n'.join(rows))
    return captures


@pytest.fixture
def lenient(trained):
    """All three modalities pass anything, and RGB with IR half of the captures."""
    checkpoint = torch.load(trained / 'best.pth')
    assert checkpoint['calibration']['origin']['depth'] == ['8-bit']
    checkpoint['calibration']['thresholds']['rgb+depth+ir'] = 0.01

    def save(captures):
        scores = [one['score'] for one in FASInferencer(trained / 'best.pth')(without_depth(captures))]
        checkpoint['calibration']['thresholds']['rgb+ir'] = float(np.mean(sorted(scores)[12:14]))
        torch.save(checkpoint, 'lenient.pth')
        return 'lenient.pth'

    return save


def without_depth(captures):
    return [{'rgb': capture['rgb'], 'ir': capture['ir']} for capture in captures]


def verdicts(results):
    return [result['is_live'] for result in results]


def test_it_must_also_pass_without_depth_in_deployment_and_in_testing(lenient, in_millimetres, data_root):
    inferencer = FASInferencer(lenient(in_millimetres))
    assert all(verdicts(inferencer(captures_of(data_root))))
    results = inferencer(in_millimetres)
    pairs = zip(results, inferencer(without_depth(in_millimetres)), strict=True)
    assert {(one['is_live'], other['is_live']) for one, other in pairs if one['score']} == {
        (True, True),
        (False, False),
    }
    assert inferencer({'depth': in_millimetres[0]['depth']}, on_error='report')[0]['reason'] == 'other_depth'

    test = [
        'test',
        SMOKE,
        'lenient.pth',
        '--cfg-options',
        f'test_dataloader.dataset.ann_file={Path("raw.txt").resolve()}',
    ]
    mmda(*test, '--work-dir', 'work')
    tested = [float(row['score']) for row in rows_of('work/scores.csv')]
    assert tested == pytest.approx([result['score'] or 0 for result in results], abs=1e-5)
    mmda(*test, 'test_dataloader.dataset.missing=rgb,ir', '--work-dir', 'alone')
    assert json.loads(Path('alone/metrics.json').read_text())['no_verdict']['other_depth']['live'] == 10


def test_calibrating_on_that_form_ends_the_doubt(trained, in_millimetres):
    mmda('calibrate', trained / 'best.pth', 'raw.txt', '--out', 'mine.pth')
    assert calibration_of('mine.pth')['origin']['depth'] == ['raw']
    inferencer = FASInferencer('mine.pth')
    assert {len(result['modalities']) for result in inferencer(in_millimetres) if result['score']} == {3}
    assert 'error' not in inferencer({'depth': in_millimetres[0]['depth']})[0]
