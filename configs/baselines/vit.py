# An ImageNet ViT, fine-tuned whole, with cross-attention between the modalities' channels (Flex-Modal FAS).
_base_ = '../mmda/p1_cpw_s.py'

model = dict(
    _delete_=True,
    type='FlexViTClassifier',
    backbone=dict(type='ImageNetViT'),
    data_preprocessor=dict(
        augments=[dict(type='PhotometricAugment', noise=0, brightness=0), dict(type='CutoutAugment')],
        drop_modalities=dict(depth=0.5, ir=0.5),
    ),
)
train_dataloader = dict(batch_size=64)
auto_scale_lr = dict(base_batch_size=64)
train_cfg = dict(max_epochs=30)
optim_wrapper = dict(optimizer=dict(lr=1e-5, weight_decay=0.05))
param_scheduler = [dict(type='StepLR', step_size=20, gamma=0.5)]
