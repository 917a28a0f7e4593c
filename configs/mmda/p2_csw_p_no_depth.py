# Tests the checkpoint of p1_csw_p.py.
_base_ = 'p1_csw_p.py'

test_dataloader = dict(dataset=dict(missing=['depth']))
