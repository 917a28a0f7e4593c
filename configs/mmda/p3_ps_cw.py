_base_ = '../_base_/mmda.py'

train_dataloader = dict(dataset=dict(domains=['P', 'S']))
val_dataloader = dict(dataset=dict(domains=['P', 'S']))
test_dataloader = dict(dataset=dict(domains=['C', 'W']))
