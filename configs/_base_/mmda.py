# The paper's model and recipe. A config that inherits this names the domains.
_base_ = 'runtime.py'

model = dict(
    type='MMDAClassifier',
    modalities=['rgb', 'depth', 'ir'],
    data_preprocessor=dict(augments=[dict(type='PhotometricAugment')]),
    backbone=dict(type='OpenCLIPBackbone', model_name='ViT-B-16-quickgelu', pretrained='openai'),
    neck=dict(type='MD2ANeck', num_heads=16, attention='md2a', pairing='same'),
    head=dict(type='UDSAHead', depth=7, num_experts=4, loss=dict(type='RS2Loss', smoothing=0.2)),
)

data_root = None  # MMDA_DATA_ROOT, then ./data
train_dataloader = dict(
    batch_size=576,  # of one optimiser step, over all devices
    batch_sampler=dict(type='GlobalBatchSampler', micro_batch=None),  # None fits the device
    sampler=dict(type='DomainAwareSampler'),
    dataset=dict(type='MultimodalFASDataset', split='train'),
    collate_fn=dict(type='default_collate'),
    persistent_workers=False,
)
val_dataloader = dict(
    batch_size=64,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='MultimodalFASDataset', split='val'),
    collate_fn=dict(type='default_collate'),
    persistent_workers=False,
)
test_dataloader = dict(
    val_dataloader, dataset=dict(type='MultimodalFASDataset', split='test', pipeline=[dict(type='LoadCapture')])
)
val_evaluator = dict(type='FASMetric')
test_evaluator = dict(type='FASMetric')

optim_wrapper = dict(
    type='GlobalBatchOptimWrapper',
    optimizer=dict(type='AdamW', lr=5e-6, weight_decay=1e-3, fused=True),
)
auto_scale_lr = dict(base_batch_size=576)
train_cfg = dict(type='GlobalBatchEpochLoop', max_epochs=100, val_interval=1)
val_cfg = dict(type='CalibratingValLoop')
test_cfg = dict(type='CalibratedTestLoop')
