# A tiny random backbone, for trying an installation or a data root. Its accuracy means nothing.
recipe = dict(
    model=dict(
        precision='fp32',
        backbone=dict(
            pretrained=None,
            embed_dim=32,
            vision_cfg=dict(image_size=32, patch_size=8, width=32, head_width=16, layers=2),
        ),
    ),
    train_dataloader=dict(batch_size=48, batch_sampler=dict(micro_batch=24), dataset=dict(image_size=32)),
    val_dataloader=dict(dataset=dict(image_size=32)),
    test_dataloader=dict(dataset=dict(image_size=32)),
    auto_scale_lr=dict(base_batch_size=48),
    optim_wrapper=dict(optimizer=dict(lr=1e-3)),
    train_cfg=dict(max_epochs=2),
)
