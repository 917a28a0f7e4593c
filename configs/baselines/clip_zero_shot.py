# Nothing is trained: test this with no checkpoint. The threshold comes from source validation.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(neck=None, head=dict(_delete_=True, type='ZeroShotHead'))
train_dataloader = None
train_cfg = None
optim_wrapper = None
