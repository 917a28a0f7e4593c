# Any MMPretrain backbone inside MMDA. Give it an init_cfg to start from pretrained weights.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(backbone=dict(_delete_=True, type='MobileNetV2'))
