# Tests the checkpoint of p1_cpw_s.py.
_base_ = 'p1_cpw_s.py'

test_dataloader = dict(dataset=dict(missing=['depth']))
