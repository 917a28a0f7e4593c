import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from support import ROOT, SMOKE, assert_same_weights, calibration_of, free_port, mmda, rows_of, run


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
    checkpoint['calibration'] = None
    torch.save(checkpoint, 'bare.pth')
    mmda('test', SMOKE, 'bare.pth', '--work-dir', 'one', *options)

    one, two = (rows_of(f'{name}/scores.csv') for name in ('one', 'two'))
    assert len(two) == 25
    assert [float(row.pop('score')) for row in two] == pytest.approx([float(row.pop('score')) for row in one], abs=1e-6)
    assert one == two
    one, two = (json.loads(Path(name, 'metrics.json').read_text()) for name in ('one', 'two'))
    assert all(two[name] == pytest.approx(one[name], abs=1e-6) for name in ('hter', 'eer', 'auc', 'threshold'))
    assert len(calibration_of('two/best.pth')['thresholds']) == 7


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


def on_two_machines(*arguments, status=0):
    """Each rank runs in a folder of its own, so that no relative path is shared."""
    environment = os.environ | dict(MASTER_ADDR='127.0.0.1', MASTER_PORT=free_port(), WORLD_SIZE='2', LOCAL_RANK='0')
    environment |= dict(LOCAL_WORLD_SIZE='1', GLOO_SOCKET_IFNAME='lo', CUDA_VISIBLE_DEVICES='')
    command = [sys.executable, *map(str, arguments)]

    def machine(rank):
        Path(f'node{rank}').mkdir(exist_ok=True)
        settings = dict(cwd=f'node{rank}', env=environment | {'RANK': str(rank)}, timeout=300)
        done = subprocess.run(command, capture_output=True, text=True, **settings)
        assert done.returncode == status, done.stderr[-4000:]
        return done.stdout + done.stderr

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(machine, range(2)))


def test_two_machines_without_a_shared_folder_train_resume_and_test(data_root):
    options = ['--launcher', 'pytorch', '--data-root', data_root, '--work-dir', 'run', '--cfg-options']
    options += ['model.head.depth=1', 'model.image_sizes.depth=16', 'model.data_preprocessor.drop_modalities=0.3']
    train = [ROOT / 'tools/train.py', SMOKE, '--auto-scale-lr']
    on_two_machines(*train, *options)
    assert not list(Path('node1').rglob('*.pth'))
    assert torch.load('node0/run/epoch_2.pth')['optimizer']['param_groups'][0]['lr'] == 1e-3

    # The second machine has a later epoch than the first, which it must not resume from.
    Path('node0/run/epoch_2.pth').rename('node1/run/epoch_2.pth')
    on_two_machines(*train, '--resume', *options)
    assert_same_weights('node0/run/epoch_2.pth', 'node1/run/epoch_2.pth')

    on_two_machines(ROOT / 'tools/test.py', SMOKE, 'run/best.pth', *options)
    assert len(rows_of('node0/run/scores.csv')) == 25
    assert all('earlier run' in printed for printed in on_two_machines(*train, *options, status=1))
