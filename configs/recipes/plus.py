# Adds texture features and dropped modalities, and has simulated sensors in place of the paper's augmentation.
# docs/results.md gives what each is worth.
recipe = dict(
    model=dict(
        backbone=dict(texture_blocks=[2, 4, 6, 8]),
        data_preprocessor=dict(augments=[dict(type='SensorAugment', prob=0.5)], drop_modalities=0.2),
    ),
)
