import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import captures_of, mmda
from torch import nn

from mmda_plugin import FASInferencer
from mmda_plugin.decision.calibration import Calibration
from mmda_plugin.experiments.heat_maps import heat_maps
from mmda_plugin.models import FASModel
from mmda_plugin.runtime.captures import Pixels
from mmda_plugin.runtime.checkpoints.loading import Loaded, load_model


class BrightDepth(FASModel):
    """Calls a capture live by the bright patches of its depth alone."""

    def __init__(self):
        super().__init__(precision='fp32')
        self.patches = nn.Conv2d(3, 1, 8, stride=8, bias=False)
        nn.init.constant_(self.patches.weight, 0.01)

    def embed(self, images, present):
        return self.patches(images.flatten(0, 1)).relu().sum(dim=(1, 2, 3)).view(present.shape)

    def classify(self, embedded, present, domains=None):
        return torch.stack([torch.zeros(len(embedded)), embedded[:, 1]], dim=1)


def test_the_map_is_where_the_evidence_is():
    model, images = BrightDepth(), np.zeros((3, 3, 32, 32), np.uint8)
    images[..., 8:16, 16:24] = 255
    loaded = Loaded(model, None, Calibration(model.modalities, np.full(7, 0.5), {}, 'fp32', {}), {})
    verdict, maps = heat_maps(loaded, Pixels(images, np.ones(3, bool)))
    assert verdict['is_live']
    assert maps.max(axis=(1, 2)).tolist() == [0, 1, 0]
    assert maps[1, 8:16, 16:24].sum() > 0.5 * maps.sum()


@pytest.mark.parametrize('frozen', [False, True])
def test_a_checkpoints_maps_go_with_its_verdict(trained, data_root, frozen):
    capture = {name: path for name, path in captures_of(data_root)[0].items() if name != 'depth'}
    loaded = load_model(trained / 'best.pth')
    loaded.model.freeze_backbone = frozen
    verdict, maps = heat_maps(loaded, loaded.reader(capture).pixels)
    assert verdict['score'] == pytest.approx(FASInferencer(trained / 'best.pth')(capture)[0]['score'], abs=1e-5)
    assert (maps.max(), maps[1].max()) == (1, 0)


def test_the_command_replaces_only_its_own_pictures(trained, data_root):
    arguments = ['cam', trained / 'best.pth', '--rgb', captures_of(data_root)[0]['rgb']]
    mmda(*arguments)
    mmda(*arguments)
    Image.new('RGB', (9, 9)).save('cam.png')
    assert 'already exists' in mmda(*arguments, status=1)


def test_the_report_shows_them_only_when_asked(trained, data_root):
    mmda('report', trained, '--out', 'maps.html', '--heat-maps', '--data-root', data_root)
    page = Path('maps.html').read_text()
    assert len(re.findall('width="420"', page)) == page.count('.jpg</td>') > 0
    assert 'This page holds faces' in page
    assert '95% interval' in page
