# edge.py with its tower frozen. Each training capture is stored as it is, and as two other cameras see it.
_base_ = 'edge.py'

recipe = dict(
    model=dict(freeze_backbone=True, data_preprocessor=dict(augments=[dict(type='SensorAugment', prob=1.0)])),
    default_hooks=dict(embeddings=dict(type='StoredEmbeddingsHook', views=2)),
    train_dataloader=dict(batch_sampler=dict(micro_batch=27)),
    optim_wrapper=dict(paramwise_cfg=None),
)
