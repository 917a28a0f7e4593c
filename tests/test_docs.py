import base64
import http.client
import json
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT, SMOKE, captures_of, mmda

from mmda_plugin import FASInferencer, Recording
from mmda_plugin.configs import load_config
from mmda_plugin.runtime import detection

PAGES = [ROOT / 'README.md', ROOT / 'CHANGELOG.md', *sorted((ROOT / 'docs').glob('*.md'))]


def python_in(page):
    return re.findall(r'```python\n(.*?)```', (ROOT / 'docs' / page).read_text(), re.DOTALL)


def test_the_deployment_loop_gives_the_same_with_an_export(trained, data_root, capsys):
    shutil.copy(trained / 'best.pth', 'best.pth')
    mmda('export', 'best.pth', '--out', 'model.onnx')
    rgb, depth, ir = (np.asarray(Image.open(path)) for path in captures_of(data_root)[0].values())
    camera = [(rgb, depth.astype(np.uint16) * 7, ir, (10, 5, 100, 110))]
    capsys.readouterr()
    code = python_in('deployment.md')[1]
    for model in ('best.pth', 'model.onnx'):
        exec(code.replace('best.pth', model), {'camera': camera})
    first, second = (float(line.split()[1]) for line in capsys.readouterr().out.splitlines())
    assert first == pytest.approx(second, abs=1e-5)


def test_the_door_loop_opens_or_says_why_not(trained, data_root, monkeypatch, capsys):
    shutil.copy(trained / 'best.pth', 'door.pth')
    face = captures_of(data_root)[0]
    monkeypatch.setattr(detection, 'YuNet', lambda: lambda frame: [(0, 0, 112, 112)])
    monkeypatch.setattr(Recording, '__iter__', lambda self: iter([face, face | {'depth': None}]))
    exec(python_in('deployment.md')[0].replace('door.onnx', 'door.pth'), {})
    first, second = capsys.readouterr().out.split()
    assert (first in ('open', 'spoof'), second) == (True, 'missing')


def test_the_web_service_takes_images_and_never_paths(data_root, monkeypatch):
    shutil.copy(ROOT / 'tests/formats/format_1_export.bin', 'door.onnx')
    monkeypatch.setattr(detection, 'YuNet', lambda: lambda frame: [(0, 0, 112, 112)])
    code, names = python_in('deployment.md')[2].replace('8000', '0'), {}
    exec(code.replace('HTTPServer((', 'server = HTTPServer((').replace('.serve_forever()', ''), names)
    threading.Thread(target=names['server'].serve_forever, daemon=True).start()

    def post(fields):
        connection = http.client.HTTPConnection(*names['server'].server_address)
        connection.request('POST', '/', json.dumps(fields))
        response = connection.getresponse()
        return json.load(response) if response.status == 200 else response.status

    face = captures_of(data_root)[0]
    try:
        answer = post({name: base64.b64encode(path.read_bytes()).decode() for name, path in face.items()})
        assert answer == {'is_live': FASInferencer('door.onnx')(face)[0]['is_live'], 'reason': None}
        refused = {'is_live': False, 'reason': 'bad_input'}
        assert post({'rgb': base64.b64encode(bytes(face['rgb'])).decode()}) == refused
        assert post({'rgb': str(face['rgb'])}) in (400, refused)
        assert post({'rgb': None}) == post(['rgb']) == 400
    finally:
        names['server'].shutdown()
        names['server'].server_close()


def test_the_parts_on_the_architecture_page_train_and_infer(data_root):
    exec('\n'.join(python_in('architecture.md')), {'__name__': 'parts'})
    uses = re.findall(r'Use it with `(.*?)`', (ROOT / 'docs/architecture.md').read_text())
    assert len(uses) == 3
    for number, use in enumerate(uses):
        Path(config := f'mine{number}.py').write_text(f'_base_ = {str(SMOKE)!r}\n{use}')
        mmda('train', config, '--data-root', data_root, '--work-dir', number)
        assert 'score' in mmda('infer', f'{number}/best.pth', captures_of(data_root)[0]['rgb'], '--config', config)


def test_the_configs_on_the_mixing_page_load():
    for number, text in enumerate(python_in('mixing.md')):
        Path(f'mine{number}.py').write_text(text)
    assert load_config('mine0.py').model.head.depth == 3
    small = load_config('mine1.py').train_dataloader
    assert (small.batch_size, small.dataset.domains) == (12, ['C', 'W'])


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
