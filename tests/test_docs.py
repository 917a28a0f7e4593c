import re
import shutil

import numpy as np
import pytest
from PIL import Image
from support import ROOT, captures_of, mmda

PAGES = [ROOT / 'README.md', *sorted((ROOT / 'docs').glob('*.md'))]


def test_the_deployment_loops_run_and_agree(trained, data_root, capsys):
    shutil.copy(trained / 'best.pth', 'best.pth')
    mmda('export', 'best.pth', '--out', 'model.onnx')
    rgb, depth, ir = (np.asarray(Image.open(path)) for path in captures_of(data_root)[0].values())
    camera = [(rgb, depth.astype(np.uint16) * 7, ir.astype(np.uint16) * 200, (10, 5, 100, 110))]
    capsys.readouterr()
    for code in re.findall(r'```python\n(.*?)```', (ROOT / 'docs/deployment.md').read_text(), re.DOTALL):
        exec(code, {'camera': camera})
    first, second = (float(line.split()[1]) for line in capsys.readouterr().out.splitlines())
    assert first == pytest.approx(second, abs=2e-3)


def test_links_and_named_configs_exist():
    for page in PAGES:
        text = page.read_text()
        for path, anchor in re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', text):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r'^#+ (.*)', target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r'[^\w -]', '', title).replace(' ', '-') for title in titles], (page, anchor)
        for config in re.findall(r'\b((?:mmda|mmda_plus|baselines)/[\w/]+\.py)', text):
            assert (ROOT / 'configs' / config).is_file(), (page, config)
