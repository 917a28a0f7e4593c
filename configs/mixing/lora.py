# Low-rank updates of the last six blocks' attention. They start at zero, so they need more than the paper's rate.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(backbone=dict(frozen_stages=6, lora=dict(rank=8, alpha=16)))
optim_wrapper = dict(optimizer=dict(lr=2e-4))
