import json
import shutil
from pathlib import Path

import pytest
import torch
from mmengine.runner import Runner
from support import (
    ROOT,
    SMOKE,
    assert_same_weights,
    captures_of,
    mmda,
    rows_of,
    run,
    train_smoke,
    weights_of,
    write_image,
)

from mmda_plugin import FASInferencer
from mmda_plugin.configs import load_config
from mmda_plugin.engine.embeddings import EmbeddingStore
from mmda_plugin.engine.selection import lowest_eer
from mmda_plugin.evaluation.rates import eer_threshold


def test_outputs_have_the_documented_form(trained):
    metrics, rows = json.loads((trained / 'metrics.json').read_text()), rows_of(trained / 'scores.csv')
    assert all(0 <= metrics[name] <= 100 for name in ('hter', 'eer', 'auc', 'apcer', 'bpcer', 'acer'))
    assert set(metrics['by_attack_type']) == {'print', 'replay', 'mask'}
    assert ','.join(rows[0]) == 'claimed_id,test_label,is_bonafide,attack_type,score,domain'
    assert (len(rows), rows[0]['test_label']) == (25, 'synthetic/S/test0000/1_live/color/0001.jpg')
    assert sorted(path.name for path in trained.glob('*.pth')) == ['best.pth', 'epoch_2.pth', 'epoch_3.pth']

    best = torch.load(trained / 'best.pth', weights_only=True)
    weights = best['state_dict']
    assert (best['format_version'], best['config']['model']['type']) == (3, 'MMDAClassifier')
    assert weights['head.prompt_embeddings'].shape == (48, 32)
    calibration = best['calibration']
    maps, thresholds = torch.tensor(calibration['statistics']['maps']), calibration['thresholds']
    assert len(maps.unique(dim=0)) == len(set(thresholds.values())) == 7
    assert metrics['threshold'] == thresholds['rgb+depth+ir']
    assert calibration['precision'] == 'fp32'
    assert calibration['origin'] == {'source': 'validation', 'goal': 'The EER', 'captures': 45, 'depth': ['8-bit']}
    assert 'optimizer' in torch.load(trained / 'epoch_3.pth', weights_only=True)


def test_the_epoch_is_the_best_on_source_validation(trained):
    history = json.loads((trained / 'history.json').read_text())
    chosen = min(history, key=lambda epoch: (epoch['val_eer'], epoch['val_loss']))
    assert torch.load(trained / 'best.pth', weights_only=True)['meta']['epoch'] == chosen['epoch']
    assert history[-1]['train_loss'] < history[0]['train_loss']
    assert lowest_eer({'eer': 0, 'loss': 2}) < lowest_eer({'eer': 0, 'loss': 3}) < lowest_eer({'eer': 1, 'loss': 0})


@pytest.mark.parametrize('used', [('rgb', 'depth', 'ir'), ('rgb', 'ir'), ('rgb',)])
def test_each_threshold_is_source_validations_with_the_same_modalities(trained, data_root, used):
    captures = [capture for domain in 'CPW' for capture in captures_of(data_root, f'{domain}-val')]
    results = FASInferencer(trained / 'best.pth')([{name: capture[name] for name in used} for capture in captures])
    live = torch.tensor(['_live' in str(capture['rgb']) for capture in captures]).numpy()
    expected = eer_threshold(live, torch.tensor([result['score'] for result in results]).numpy())
    assert results[0]['threshold'] == pytest.approx(expected, abs=1e-6)


def test_training_needs_nothing_of_the_target(data_root):
    shutil.copytree(data_root, 'data', ignore=shutil.ignore_patterns('S', 'S-*', 'test0*', '*-test.txt'))
    train_smoke('data', 'work')
    assert Path('work/best.pth').is_file()


def test_without_data_it_says_what_to_do():
    printed = run('python', ROOT / 'tools/train.py', ROOT / 'configs/mmda/p1_cpw_s.py', status=1, HF_HUB_OFFLINE='1')
    assert all(part in printed for part in ('data/lists/C-train.txt', 'licence', 'mmda prepare', 'make demo'))
    assert 'Traceback' not in printed


def test_a_corrupt_file_stops_the_run_before_its_first_step(data_root):
    shutil.copytree(data_root, 'data')
    broken = captures_of(Path('data'), 'W-val')[-1]['depth']
    broken.write_bytes(broken.read_bytes()[:900])
    printed = train_smoke('data', 'work', status=1)
    assert f'W-val.txt, line 15: {broken}' in printed
    assert 'Epoch(train)' not in printed


def test_accumulation_gives_the_gradient_of_the_whole_batch(data_root):
    # With the sample as its own partner and no augmentation, only the micro-batches differ.
    same = ['model.neck.attention=da', 'model.data_preprocessor.augments=[]', 'train_dataloader.batch_size=100']
    same += ['optim_wrapper.optimizer.type=SGD', 'optim_wrapper.optimizer.lr=0.1']
    for size in (60, 7):
        train_smoke(data_root, f'work{size}', *same, f'train_dataloader.batch_sampler.micro_batch={size}')
    torch.testing.assert_close(weights_of('work60/epoch_2.pth'), weights_of('work7/epoch_2.pth'), atol=1e-4, rtol=0)


def test_the_stock_runner_and_a_data_root_option_give_the_same_run(data_root, monkeypatch):
    mmda('train', SMOKE, '--work-dir', 'ours', '--cfg-options', f'data_root={data_root}')
    monkeypatch.setenv('MMDA_DATA_ROOT', str(data_root))
    Runner.from_cfg(load_config(SMOKE, 'stock')).train()
    assert_same_weights('ours/best.pth', 'stock/best.pth')


def test_the_papers_rule_is_labelled_and_leaves_best_alone(data_root):
    train_smoke(data_root, 'plain')
    train_smoke(data_root, 'papers', 'default_hooks.papers_rule.type=ChooseOnTestSetHook')
    assert_same_weights('plain/best.pth', 'papers/best.pth')
    assert not Path('papers/metrics.json').exists()
    chosen = json.loads(Path('papers/chosen_on_test_set/metrics.json').read_text())
    eers = []
    for epoch in (1, 2):
        mmda('test', SMOKE, f'plain/epoch_{epoch}.pth', '--data-root', data_root, '--work-dir', epoch)
        eers.append(json.loads(Path(f'{epoch}/metrics.json').read_text())['eer'])
    assert (chosen['chosen_on_test_set'], chosen['eer']) == (True, min(eers))
    printed = mmda('test', SMOKE, 'papers/chosen_on_test_set/checkpoint.pth', '--data-root', data_root)
    assert 'chosen on the test set' in printed


def test_embeddings_are_reused_until_an_image_or_the_backbone_changes(data_root, monkeypatch):
    shutil.copytree(data_root, 'data')
    encoded, encode = [], EmbeddingStore._encode
    monkeypatch.setattr(
        EmbeddingStore, '_encode', lambda *arguments: encoded.append(arguments[-1].sum()) or encode(*arguments)
    )
    frozen = ['model.freeze_backbone=True', 'train_cfg.max_epochs=1', 'model.data_preprocessor.augments=[]']

    def images_encoded(work_dir, *options):
        encoded.clear()
        train_smoke('data', work_dir, *frozen, 'default_hooks.embeddings.type=StoredEmbeddingsHook', *options)
        return sum(encoded)

    assert images_encoded('first') == 3 * (60 + 45)
    assert images_encoded('again') == 0
    train_smoke('data', 'uncached', *frozen)
    torch.testing.assert_close(weights_of('again/best.pth'), weights_of('uncached/best.pth'), atol=2e-4, rtol=0)
    assert images_encoded('other_split', 'train_dataloader.dataset.domains=C,P,S') == 3 * 20
    write_image(captures_of(Path('data'), 'C-train')[0]['ir'])
    assert images_encoded('changed_image') == 1
    assert images_encoded('other_weights', 'randomness.seed=1') == 3 * (60 + 45)


def test_tensorboard_works_from_the_config(data_root):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train_smoke(data_root, 'work', 'visualizer.vis_backends.0.type=TensorboardVisBackend')
    events = EventAccumulator(str(next(Path('work').glob('*/vis_data')))).Reload()
    assert len(events.Scalars('eer')) == 2
