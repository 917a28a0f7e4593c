# For a door: train, validate and test on your own camera, after `mmda prepare folder --domain own`.
_base_ = 'p1_cpw_s.py'

train_dataloader = dict(dataset=dict(domains=['own']))
val_dataloader = dict(dataset=dict(domains=['own']))
test_dataloader = dict(dataset=dict(domains=['own']))

work_dir = 'work_dirs/edge_own_camera'
