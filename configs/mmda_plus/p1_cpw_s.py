_base_ = '../_base_/plus.py'

train_dataloader = dict(dataset=dict(domains=['C', 'P', 'W']))
val_dataloader = dict(dataset=dict(domains=['C', 'P', 'W']))
test_dataloader = dict(dataset=dict(domains=['S']))
work_dir = 'work_dirs/plus_p1_cpw_s'
