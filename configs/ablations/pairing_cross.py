_base_ = '../mmda/p3_ps_cw.py'

model = dict(neck=dict(pairing='cross'))
