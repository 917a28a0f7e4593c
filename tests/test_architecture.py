"""The direction of imports, and what importing the package costs."""

import ast
import json
import sys
from importlib.util import resolve_name
from pathlib import Path

import numpy
import onnxruntime
import PIL
import pytest
from support import ROOT, captures_of, mmda, run

ROOMS = ['cli', 'experiments', 'deploy', 'engine', 'models', 'datasets', 'runtime', 'decision', 'evaluation']
SOURCES = sorted((ROOT / 'mmda_plugin').rglob('*.py'))


def imports_of(path):
    package = '.'.join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name('.' * node.level + (node.module or ''), package)
            yield from (f'{module}.{alias.name}' for alias in node.names)


def height(module):
    room = module.split('.')[1]
    return len(ROOMS) - ROOMS.index(room) if room in ROOMS else 0


def test_a_room_imports_only_from_those_below_it():
    upward = set()
    for path in SOURCES:
        module = '.'.join(path.relative_to(ROOT).with_suffix('').parts)
        ours = [name for name in imports_of(path) if name.startswith('mmda_plugin.')]
        upward |= {(module, name) for name in ours if height(name) > height(module)}
    assert upward == {
        ('mmda_plugin.runtime.checkpoints.loading', 'mmda_plugin.models.FASModel'),
    }


def test_decisions_need_only_numpy():
    for path in (ROOT / 'mmda_plugin/decision').glob('*.py'):
        assert {name.split('.')[0] for name in imports_of(path)} <= {'mmda_plugin', 'numpy', *sys.stdlib_module_names}


def test_no_hook_assigns_to_another_object():
    for path in SOURCES:
        classes = [node for node in ast.parse(path.read_text()).body if isinstance(node, ast.ClassDef)]
        for node in (node for hook in classes if hook.name.endswith('Hook') for node in ast.walk(hook)):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                assert ast.unparse(node.value) == 'self', (path, node.lineno)


def test_an_export_is_scored_with_three_libraries(trained, data_root):
    mmda('export', trained / 'best.pth', '--out', 'model.onnx')
    Path('site').mkdir()
    for library in (numpy, PIL, onnxruntime):
        folder = Path(library.__file__).parent
        for part in (folder, *folder.parent.glob('numpy.libs'), *folder.parent.glob('pillow.libs')):
            if not Path('site', part.name).exists():
                Path('site', part.name).symlink_to(part)

    def bare(code, *arguments, status=0):
        return run(sys.executable, '-S', '-c', code, *arguments, status=status, PYTHONPATH=f'site:{ROOT}')

    command, face = 'import sys; from mmda_plugin.cli import main; sys.exit(main())', captures_of(data_root)[0]['rgb']
    expected = json.loads(mmda('infer', 'model.onnx', face, '--json'))['score']
    program = (
        "import sys; from mmda_plugin import FASInferencer; print(FASInferencer('model.onnx')(sys.argv[1])[0]['score'])"
    )
    assert float(bare(program, face)) == expected
    assert json.loads(bare(command, 'infer', 'model.onnx', face, '--json', '--show-dir', 'seen'))['score'] == expected
    assert len(bare(command, 'infer', 'model.onnx', data_root / 'synthetic/S/test0000').splitlines()) == 5
    assert 'pip install charset' in bare(command, 'infer', 'model.onnx', data_root / 'lists/S-test.txt', status=1)
    assert 'needs the full installation' in bare(command, 'infer', trained / 'best.pth', face, status=1)


@pytest.mark.parametrize(
    'imports',
    [
        'import mmda_plugin; assert "torch" not in sys.modules; from mmpretrain import registry',
        'from mmpretrain import registry; registry.MODELS.get("ResNet"); import mmda_plugin',
    ],
)
def test_importing_the_package_registers_its_parts_in_either_order(imports):
    parts = dict(MODELS='MD2ANeck', DATA_SAMPLERS='DomainAwareSampler', DATASETS='MultimodalFASDataset')
    parts |= dict(METRICS='FASMetric', HOOKS='ResultsHook', RUNNERS='MMDARunner', LOOPS='CalibratingValLoop')
    lookups = f'print([getattr(registry, kind).get(name).__name__ for kind, name in {parts}.items()])'
    assert str(list(parts.values())) in run('python', '-c', f'import sys; {imports}; {lookups}')


def test_scoring_a_checkpoint_does_not_import_the_engine(trained):
    program = 'import sys, mmda_plugin; mmda_plugin.FASInferencer(sys.argv[1]); print(sorted(sys.modules))'
    imported = run('python', '-c', program, trained / 'best.pth')
    assert 'mmda_plugin.models' in imported
    assert 'mmda_plugin.engine' not in imported


def test_a_report_does_not_import_pytorch(trained):
    program = 'import sys; from mmda_plugin.cli import main; print(main(sys.argv[1:]), "torch" in sys.modules)'
    assert '0 False' in run('python', '-c', program, 'report', trained, '--out', 'page.html')
