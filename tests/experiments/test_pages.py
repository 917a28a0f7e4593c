import json
import re
from pathlib import Path

import pytest
from PIL import Image
from support import SMOKE, mmda

from mmda_plugin.evaluation.scores import Scores


def test_the_report_is_self_contained_and_faces_are_opt_in(trained, data_root):
    mmda('report', trained, '--out', 'plain.html')
    mmda('report', trained, '--out', 'faces.html', '--thumbnails', '--data-root', data_root)
    plain, faces = (
        re.findall(r'(?:src|href)="(.{5})', Path(name).read_text()) for name in ('plain.html', 'faces.html')
    )
    assert plain == ['data:'] * 3
    assert len(faces) > 3
    assert 'The data is synthetic' in Path('plain.html').read_text()


@pytest.mark.parametrize('classes', [(False, True), (False,)])
def test_names_stay_text(classes):
    rows = [(0.9 - 0.8 * live, live, r'<b>$\x$&', '=D<i>', '<script>x</script>', '', '', 0.5, '') for live in classes]
    Scores.from_rows(rows).write('work/scores.csv')
    Path('work/metrics.json').write_text('{"threshold": 0.5}')
    page = Path(mmda('report', 'work').strip()).read_text()
    assert not re.search('<(script|b|i)>', page)
    assert all(text in page for text in ('&lt;script&gt;x', r'&lt;b&gt;$\x$&amp;', '<td>=D&lt;i&gt;'))


def test_the_analysis_agrees_with_the_test(trained, data_root):
    mmda('analyze', SMOKE, trained / 'best.pth', '--data-root', data_root, '--out', 'out')
    found, tested = (json.loads(path.read_text()) for path in (Path('out/analysis.json'), trained / 'metrics.json'))
    assert found['samples'] == {'C': 15, 'P': 15, 'W': 15, 'S': 25}
    assert len(found['layer_auc']['S']['classifier']) == 15
    assert found['layer_auc']['S']['classifier']["v'0"] == pytest.approx(tested['auc'])
    assert (
        found['pairing_swap']['same']['mean_residual_drift']
        == 0
        < found['pairing_swap']['cross']['mean_residual_drift']
    )
    assert all(
        Image.open(f'out/{name}.png').width > 900 for name in ('domain_shift', 'layer_auc', 'pairing_swap', 'tsne')
    )
