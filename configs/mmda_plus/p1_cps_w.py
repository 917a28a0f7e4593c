_base_ = '../_base_/plus.py'

train_dataloader = dict(dataset=dict(domains=['C', 'P', 'S']))
val_dataloader = dict(dataset=dict(domains=['C', 'P', 'S']))
test_dataloader = dict(dataset=dict(domains=['W']))
work_dir = 'work_dirs/plus_p1_cps_w'
