# DADM, with the settings of its release. Its angle loss sums over a pass's samples, so a batch is one pass.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(
    _delete_=True,
    type='DADMClassifier',
    backbone=dict(type='ImageNetViT'),
    prototype_loss=dict(type='PrototypeLoss', rate=0.8),
    data_preprocessor=dict(augments=[dict(type='PhotometricAugment', noise=0, brightness=0)]),
)
train_dataloader = dict(
    batch_size=16, batch_sampler=dict(micro_batch=16), sampler=dict(type='DefaultSampler', shuffle=True)
)
auto_scale_lr = dict(base_batch_size=16)
train_cfg = dict(max_epochs=80)
optim_wrapper = dict(optimizer=dict(type='Adam', lr=5e-5, weight_decay=5e-5))
