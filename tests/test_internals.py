"""Other libraries' private names stand only in ``mmda_plugin/internals``. If one goes, its test here says which."""

import ast
from pathlib import Path

import mmcv
import pytest
import torch
from mmengine.optim import OptimWrapper
from mmengine.registry import Registry
from mmengine.utils.dl_utils import mmcv_full_available
from support import ROOT, SMOKE

from mmda_plugin.configs import load_config
from mmda_plugin.engine.runs import build_runner
from mmda_plugin.internals import mmengine as engine_names
from mmda_plugin.internals import open_clip as clip_names
from mmda_plugin.internals import torch as torch_names


def test_private_names_are_used_nowhere_else():
    paths = [path for path in (ROOT / 'mmda_plugin').rglob('*.py') if path.parent.name != 'internals']
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    ours = {'_replace', '_asdict', '_fields', '_exit'}  # a named tuple's are public, as is os._exit
    ours |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    ours |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    ours |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == 'self'}
    used = {node.attr for node in attributes} | {node.name for node in nodes if isinstance(node, ast.alias)}
    assert {name for name in used - ours if name.startswith('_') and not name.endswith('__')} == set()


def test_torch_still_lists_hooks_and_knows_bf16():
    layer = torch.nn.Linear(2, 2)
    assert not torch_names.has_hooks(layer)
    hooks = torch.nn.modules.module
    for register in (
        layer.register_forward_hook,
        layer.register_forward_pre_hook,
        layer.register_full_backward_hook,
        layer.register_full_backward_pre_hook,
        hooks.register_module_forward_hook,
    ):
        with register(lambda *_: None):
            assert torch_names.has_hooks(layer)
    assert isinstance(torch_names.cpu_has_bf16(), bool)


@pytest.mark.parametrize('activation', ['none', 'gelu', 'swish'])
def test_torch_still_has_onednns_packed_layer(activation):
    if not torch_names.can_pack(torch.float32):
        pytest.skip('this processor does not use it')
    x, layer = torch.randn(5, 8), torch.nn.Linear(8, 4).requires_grad_(False)
    expected = {'none': torch.nn.Identity, 'gelu': torch.nn.GELU, 'swish': torch.nn.SiLU}[activation]()(layer(x))
    found = torch_names.packed_linear(x, torch_names.pack_weight(layer.weight, 5), layer.bias, activation)
    torch.testing.assert_close(found, expected)


def test_open_clip_still_builds_one_tower_at_a_time():
    image = clip_names.build_image_tower(4, dict(image_size=8, patch_size=4, width=8, head_width=4, layers=1), True)
    text = clip_names.build_text_tower(4, dict(width=8, heads=2, layers=1, vocab_size=9, context_length=3), True)
    assert image(torch.zeros(2, 3, 8, 8)).shape == text(torch.zeros(2, 3, dtype=torch.long)).shape == (2, 4)


def test_mmengine_still_imports_a_registrys_locations():
    registry = Registry('trial', scope='trial')
    registry.get('anything')
    engine_names.add_location(registry, 'no_such_location')
    with pytest.raises(ModuleNotFoundError, match='no_such_location'):
        registry.get('anything')


def test_mmengine_still_keeps_a_runners_state_where_we_read_it(data_root):
    runner = build_runner(load_config(SMOKE, 'work', data_root, {'resume': True, 'load_from': 'x.pth'}), 'train')
    assert (engine_names.is_resuming(runner), engine_names.file_to_load(runner)) == (True, 'x.pth')
    assert not engine_names.has_loaded(runner)
    engine_names.mark_loaded(runner)
    runner.load_or_resume()  # which would not find the file
    assert isinstance(engine_names.stage_loop(runner, 'train'), dict)
    engine_names.count_iteration(runner.train_loop)
    assert runner.iter == engine_names.stage_loop(runner, 'train').iter == 1


def test_mmengine_finds_out_whether_mmcv_has_compiled_operators():
    engine_names.restore_find_loader()
    assert mmcv_full_available() == any(Path(mmcv.__file__).parent.glob('_ext.*'))


def test_mmengine_still_clips_on_request():
    weights = torch.nn.Parameter(torch.zeros(1))
    weights.grad = torch.tensor([9.0])
    engine_names.clip_gradients(OptimWrapper(torch.optim.SGD([weights]), clip_grad=dict(max_norm=2)))
    assert weights.grad.item() == pytest.approx(2)
