import base64
import http.client
import json
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT, SMOKE, captures_of, mmda, run, weights_of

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


def test_a_package_of_the_users_goes_through_a_protocol_a_comparison_and_inference():
    page, (parts, config, _) = (ROOT / 'docs/your_method.md').read_text(), python_in('your_method.md')
    Path('my_fas').mkdir()
    Path('my_fas/parts.py').write_text(parts)
    Path('gated.py').write_text(config)
    printed = run('bash', '-ec', re.search(r'```bash\n(.*?)```', page, re.DOTALL)[1])
    table = Path('work_dirs/p3_methods.tex').read_text()
    assert all(word in table for word in ('gated', 'paper', r'\textbf'))
    assert 'Means over 2 and 2 seeds' in printed
    assert 'neck.gate.weight' in weights_of('work_dirs/protocol_gated_smoke/p3_cw_ps/seed_0/best.pth')
    assert len(re.findall(r'\b(?:live|spoof)\b', printed.partition('Means over 2')[2])) >= 25


def test_the_whole_method_of_that_page_trains_and_infers(data_root):
    exec(python_in('your_method.md')[2], {'__name__': 'parts'})
    use = re.search(r'Use it with `(.*?)`', (ROOT / 'docs/your_method.md').read_text())[1]
    Path('mine.py').write_text(f'_base_ = {str(SMOKE)!r}\n{use}')
    mmda('train', 'mine.py', '--data-root', data_root, '--work-dir', 'run')
    assert 'score' in mmda('infer', 'run/best.pth', captures_of(data_root)[0]['rgb'], '--config', 'mine.py')


def test_the_schedule_on_the_training_page_trains(data_root):
    Path('mine.py').write_text(python_in('training.md')[0].replace('p1_cpw_s', 'smoke'))
    mmda('train', 'mine.py', '--data-root', data_root)
    groups = torch.load('work_dirs/mine/epoch_1.pth', weights_only=True)['optimizer']['param_groups']
    rates = sorted({group['lr'] for group in groups})
    assert rates == pytest.approx([rates[0], 10 * rates[0]])
    assert rates[0] < 1e-3 / 4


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
        for config in re.findall(r'\b((?:mmda|mmda_plus|mmda_edge|baselines)/[\w/]+\.py)', text):
            assert (ROOT / 'configs' / config).is_file(), (page, config)
