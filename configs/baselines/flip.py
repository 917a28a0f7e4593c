# FLIP, image-text variant: 4000 steps, each of three live faces and three attacks from every source.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(type='FLIPClassifier', neck=None, head=dict(_delete_=True, type='FLIPHead', prompts_per_class=6))
train_dataloader = dict(batch_size=18, sampler=dict(balance=True, epoch_size=200 * 18))
auto_scale_lr = dict(base_batch_size=18)
train_cfg = dict(max_epochs=20)
optim_wrapper = dict(optimizer=dict(type='Adam', lr=1e-6, weight_decay=1e-6))
