_base_ = '../_base_/mmda.py'

train_dataloader = dict(dataset=dict(domains=['C', 'P', 'W']))
val_dataloader = dict(dataset=dict(domains=['C', 'P', 'W']))
test_dataloader = dict(dataset=dict(domains=['S']))
