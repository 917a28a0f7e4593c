import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image
from support import ROOT, SMOKE, assert_same_weights, captures_of, mmda

from mmda_plugin import FASInferencer
from mmda_plugin.decision.subsets import subset_masks
from mmda_plugin.deploy import export


def every_subset(captures):
    return [
        {name: path for (name, path), used in zip(capture.items(), mask, strict=True) if used}
        for capture in captures
        for mask in subset_masks(3)
    ]


def column(results, name='score'):
    return np.array([result[name] for result in results])


@pytest.mark.parametrize('option', ['model.head.depth=2', 'model.image_sizes.depth=16'])
def test_onnx_agrees_with_pytorch_for_every_subset(data_root, option):
    options = ['--cfg-options', option, 'model.head.depth=2']
    mmda('train', SMOKE, '--data-root', data_root, '--work-dir', 'work', *options)
    mmda('export', 'work/best.pth', '--out', 'model.onnx')
    captures = every_subset(captures_of(data_root)[:3])
    ours, theirs = FASInferencer('work/best.pth')(captures), FASInferencer('model.onnx')(captures)
    assert column(ours).std() > 1e-3
    np.testing.assert_allclose(column(theirs), column(ours), atol=1e-5)
    assert np.array_equal(column(theirs, 'threshold'), column(ours, 'threshold'))
    assert str(ROOT).encode() not in Path('model.onnx').read_bytes()

    # With ONNX Runtime alone, from images of the camera's own size.
    session = onnxruntime.InferenceSession('model.onnx')
    inputs = {name: np.asarray(Image.open(path).convert('RGB'))[None] for name, path in captures[4].items()}
    assert session.run(None, inputs)[0] == pytest.approx(ours[4]['score'], abs=2e-3)
    assert json.loads(session.get_modelmeta().custom_metadata_map['thresholds'])['rgb+ir'] == ours[4]['threshold']
    assert np.isnan(session.run(None, inputs | {'rgb': inputs['rgb'].repeat(2, axis=0)})[0]).all()


def test_int8_rederives_thresholds_and_ignores_batch_mates(trained, data_root):
    printed = mmda('export', trained / 'best.pth', '--out', 'small.onnx', '--int8', data_root / 'lists/S-test.txt')
    kinds = [node.op_type for node in onnx.load('small.onnx').graph.node]
    assert kinds.count('MatMulInteger') == 2 * 4 + 2  # in each block, and at the tower's two ends
    captures, small = captures_of(data_root), FASInferencer('small.onnx')
    before, after = FASInferencer(trained / 'best.pth')(captures), small(captures)
    assert 0 < np.abs(column(after) - column(before)).max() < 0.05
    assert column(after, 'is_live').sum() == column(before, 'is_live').sum()
    flips = (column(after, 'is_live') != column(before, 'is_live')).sum()
    assert f'{flips} of 25 verdicts change' in next(line for line in printed.splitlines() if 'rgb+depth+ir' in line)
    np.testing.assert_allclose(column(small(captures, batch_size=1)), column(after), atol=1e-5)


def test_an_export_that_disagrees_is_not_kept(trained, monkeypatch):
    monkeypatch.setattr(export.OnnxScorer, '__call__', lambda self, batch: np.zeros(len(batch.images)))
    assert 'Nothing was kept' in mmda('export', trained / 'best.pth', '--out', 'out/model.onnx', status=1)
    assert not list(Path('out').iterdir())


def test_slim_weights_drop_only_the_optimiser(trained):
    mmda('export', trained / 'epoch_3.pth', '--out', 'slim.pth')
    assert_same_weights('slim.pth', trained / 'epoch_3.pth')
    assert 'optimizer' not in torch.load('slim.pth', weights_only=True)
    assert FASInferencer('slim.pth').modalities == ('rgb', 'depth', 'ir')
