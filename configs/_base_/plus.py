# The paper's recipe with three additions: texture features, simulated sensors and dropped modalities.
# Their gain was measured with a frozen tower only; see docs/results.md.
_base_ = 'mmda.py'

model = dict(
    backbone=dict(texture_blocks=[2, 4, 6, 8]),
    data_preprocessor=dict(augments=[dict(type='SensorAugment', prob=0.5)], drop_modalities=0.2),
)
