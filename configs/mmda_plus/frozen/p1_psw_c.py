_base_ = '../../_base_/plus_frozen.py'

train_dataloader = dict(dataset=dict(domains=['P', 'S', 'W']))
val_dataloader = dict(dataset=dict(domains=['P', 'S', 'W']))
test_dataloader = dict(dataset=dict(domains=['C']))
work_dir = 'work_dirs/plus_frozen_p1_psw_c'
