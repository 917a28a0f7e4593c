# For a machine without a GPU: CLIP is frozen, and each image is embedded once and kept, with no augmentation.
# The paper's rate and batch would barely move the head in so few steps.
recipe = dict(
    model=dict(freeze_backbone=True),
    default_hooks=dict(embeddings=dict(type='StoredEmbeddingsHook')),
    train_dataloader=dict(batch_size=27, batch_sampler=dict(micro_batch=27)),
    auto_scale_lr=dict(base_batch_size=27),
    optim_wrapper=dict(optimizer=dict(lr=2e-4)),
    train_cfg=dict(max_epochs=10),
)
