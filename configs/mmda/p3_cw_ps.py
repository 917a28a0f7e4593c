_base_ = '../_base_/mmda.py'

train_dataloader = dict(dataset=dict(domains=['C', 'W']))
val_dataloader = dict(dataset=dict(domains=['C', 'W']))
test_dataloader = dict(dataset=dict(domains=['P', 'S']))
