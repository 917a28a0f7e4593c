import json
from pathlib import Path

import pytest
import torch
from support import ROOT, SMOKE, assert_same_weights, free_port, mmda, rows_of, run, weights_of


def two_processes(*arguments):
    launcher = ['python', '-m', 'torch.distributed.run', '--nproc_per_node=2', '--master_addr=127.0.0.1']
    return run(*launcher, f'--master_port={free_port()}', *arguments, GLOO_SOCKET_IFNAME='lo', CUDA_VISIBLE_DEVICES='')


@pytest.mark.parametrize('frozen', [False, True])
def test_two_processes_train_resume_and_test_as_one(data_root, frozen):
    options = ['--data-root', data_root, '--cfg-options', f'model.freeze_backbone={frozen}']
    options += ['default_hooks.embeddings.type=StoredEmbeddingsHook'] * frozen

    def train(work_dir, *more):
        environment = dict(PORT=free_port(), GLOO_SOCKET_IFNAME='lo', CUDA_VISIBLE_DEVICES='')
        run(ROOT / 'tools/dist_train.sh', SMOKE, 2, '--work-dir', work_dir, *options, *more, **environment)

    train('two')
    if not frozen:
        train('resumed', '--resume', 'two/epoch_1.pth')
        assert_same_weights('two/epoch_2.pth', 'resumed/epoch_2.pth')

    two_processes(ROOT / 'tools/test.py', SMOKE, 'two/best.pth', '--launcher', 'pytorch', '--work-dir', 'two', *options)
    # Without its thresholds, the checkpoint is calibrated anew, by one process on the same 45 rows.
    checkpoint = torch.load('two/best.pth', weights_only=True)
    checkpoint['state_dict']['thresholds'].fill_(torch.nan)
    torch.save(checkpoint, 'bare.pth')
    mmda('test', SMOKE, 'bare.pth', '--work-dir', 'one', *options)

    one, two = (rows_of(f'{name}/scores.csv') for name in ('one', 'two'))
    assert len(two) == 25
    assert [float(row.pop('score')) for row in two] == pytest.approx([float(row.pop('score')) for row in one], abs=1e-6)
    assert one == two
    one, two = (json.loads(Path(name, 'metrics.json').read_text()) for name in ('one', 'two'))
    assert all(two[name] == pytest.approx(one[name], abs=1e-6) for name in ('hter', 'eer', 'auc', 'threshold'))
    assert weights_of('two/best.pth')['thresholds'].isfinite().all()


def test_a_lone_necks_map_is_the_same_on_every_rank():
    Path('ranks.py').write_text(
        'import torch\n'
        'from mmda_plugin.models import MD2ANeck\n'
        "torch.distributed.init_process_group('gloo')\n"
        'torch.manual_seed(0)\n'
        'neck, rank = MD2ANeck(16), torch.distributed.get_rank()\n'
        'neck(torch.randn(2, 4, 3, 16)[rank])\n'
        "torch.save(neck.stored_maps, f'{rank}.pt')\n"
        'torch.distributed.destroy_process_group()\n'
    )
    two_processes('ranks.py')
    assert torch.equal(torch.load('0.pt'), torch.load('1.pt'))
    assert torch.load('0.pt').std() > 0
