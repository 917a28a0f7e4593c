# MMPretrain's own neck, head, loss and transform, and MMEngine's weight averaging, on our tower and data.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(
    neck=dict(_delete_=True, type='LinearNeck', out_channels=256),
    head=dict(_delete_=True, type='LinearClsHead', loss=dict(type='FocalLoss')),
)
train_dataloader = dict(dataset=dict(pipeline=[dict(type='RandomResizedCrop', scale=224, crop_ratio_range=(0.7, 1))]))
custom_hooks = [dict(type='EMAHook', momentum=0.01)]
