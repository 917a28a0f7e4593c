_base_ = '../mmda/p3_ps_cw.py'

model = dict(head=dict(depth=5))
