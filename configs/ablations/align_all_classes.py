# Each vector is also pushed away from the other class's prompts.
_base_ = '../mmda/p3_ps_cw.py'

model = dict(head=dict(loss=dict(form='all_classes')))
