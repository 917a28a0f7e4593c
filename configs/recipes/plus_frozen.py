# The parts of plus.py on the frozen recipe. Each training capture is also stored as two other cameras see it.
_base_ = 'frozen.py'

recipe = dict(
    model=dict(
        backbone=dict(texture_blocks=[2, 4, 6, 8]),
        data_preprocessor=dict(augments=[dict(type='SensorAugment', prob=1.0)], drop_modalities=0.2),
    ),
    default_hooks=dict(embeddings=dict(views=2)),
)
