# Tests the checkpoint of p1_cps_w.py.
_base_ = 'p1_cps_w.py'

test_dataloader = dict(dataset=dict(missing=['depth', 'ir']))
