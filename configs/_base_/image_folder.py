# A stock ResNet-18 on stock folders of images, <root>/{train,val}/<class>/*.jpg, for the mixing examples.
_base_ = 'runtime.py'

image_root = '{{$MMDA_IMAGES:data/images}}'
pipeline = [dict(type='LoadImageFromFile'), dict(type='Resize', scale=(224, 224)), dict(type='PackInputs')]

data_preprocessor = dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], to_rgb=True)
model = dict(
    type='ImageClassifier',
    backbone=dict(type='ResNet', depth=18),
    neck=dict(type='GlobalAveragePooling'),
    head=dict(type='LinearClsHead', in_channels=512, num_classes=2),
)

train_dataloader = dict(
    batch_size=32,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(type='CustomDataset', data_root=image_root + '/train', pipeline=pipeline),
    collate_fn=dict(type='default_collate'),
)
val_dataloader = dict(
    train_dataloader,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='CustomDataset', data_root=image_root + '/val', pipeline=pipeline),
)
test_dataloader = val_dataloader
val_evaluator = dict(type='Accuracy', collect_device='gpu')  # through the process group, not a shared folder
test_evaluator = val_evaluator

default_hooks = dict(checkpoint=dict(rule='highest_accuracy'))
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=1e-4))
auto_scale_lr = dict(base_batch_size=32)
train_cfg = dict(by_epoch=True, max_epochs=10)
val_cfg = dict()
test_cfg = dict()
