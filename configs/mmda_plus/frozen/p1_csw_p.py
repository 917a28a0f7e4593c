_base_ = '../../_base_/plus_frozen.py'

train_dataloader = dict(dataset=dict(domains=['C', 'S', 'W']))
val_dataloader = dict(dataset=dict(domains=['C', 'S', 'W']))
test_dataloader = dict(dataset=dict(domains=['P']))
work_dir = 'work_dirs/plus_frozen_p1_csw_p'
