"""Fine-tuning learns: the real CLIP at the paper's rate, on small images of one modality so that it takes a minute."""

import numpy as np
from support import rows_of

from mmda_plugin.configs import load_config, recipe_overrides
from mmda_plugin.datasets.synthetic import generate
from mmda_plugin.engine.runs import build_runner


def test_fine_tuning_tells_live_from_attack_on_an_unseen_camera():
    generate('data', subjects=(20, 2, 20))
    shorter = {
        'model.modalities': ['ir'],
        'model.image_sizes': dict(ir=64),
        'model.data_preprocessor.augments': [],
        'train_cfg.max_epochs': 2,
        'train_cfg.val_interval': 2,
        'default_hooks.checkpoint': None,
    }
    config = load_config('mmda/p1_cpw_s.py', 'work', 'data', recipe_overrides('small') | shorter)
    assert config.optim_wrapper.optimizer.lr == 5e-6
    runner = build_runner(config, 'train')
    runner.train()
    auc = runner.test()['auc']
    span = np.ptp([float(row['score']) for row in rows_of('work/scores.csv')])
    # A classifier that starts at zero gives scores within 0.01 of each other.
    assert auc > 78
    assert span > 0.25
