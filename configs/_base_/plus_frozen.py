# The additions of plus.py on the frozen recipe. Each training capture is also stored as two other cameras see it.
_base_ = 'frozen.py'

model = dict(
    backbone=dict(texture_blocks=[2, 4, 6, 8]),
    data_preprocessor=dict(augments=[dict(type='SensorAugment', prob=1.0)]),
)
default_hooks = dict(averaging=dict(type='WeightAveragingHook'), embeddings=dict(views=2))
