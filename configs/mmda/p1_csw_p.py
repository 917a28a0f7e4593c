_base_ = '../_base_/mmda.py'

train_dataloader = dict(dataset=dict(domains=['C', 'S', 'W']))
val_dataloader = dict(dataset=dict(domains=['C', 'S', 'W']))
test_dataloader = dict(dataset=dict(domains=['P']))
