# Tests the checkpoint of p1_psw_c.py.
_base_ = 'p1_psw_c.py'

test_dataloader = dict(dataset=dict(missing=['depth', 'ir']))
