# For a terminal: four of CLIP's twelve blocks at 128 pixels, a ninth of the work, and a linear head.
recipe = dict(
    model=dict(
        backbone=dict(type='ShortCLIPBackbone', blocks=[2, 4]),
        neck=dict(_delete_=True, type='StandardiseNeck'),
        head=dict(_delete_=True, type='RidgeHead', penalty=5),
        image_sizes=dict(rgb=128, depth=128, ir=128),
        data_preprocessor=dict(augments=[dict(type='SensorAugment', prob=0.5)], drop_modalities=0.1),
    ),
    train_dataloader=dict(batch_size=27, dataset=dict(image_size=128)),
    val_dataloader=dict(dataset=dict(image_size=128)),
    test_dataloader=dict(dataset=dict(image_size=128)),
    auto_scale_lr=dict(base_batch_size=27),
    optim_wrapper=dict(optimizer=dict(lr=2e-2), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=2.5e-4)))),
    param_scheduler=[dict(type='CosineAnnealingLR', convert_to_iter_based=True)],
    train_cfg=dict(max_epochs=10),
)
