_base_ = '../_base_/mmda.py'

train_dataloader = dict(dataset=dict(domains=['C', 'P', 'S']))
val_dataloader = dict(dataset=dict(domains=['C', 'P', 'S']))
test_dataloader = dict(dataset=dict(domains=['W']))
