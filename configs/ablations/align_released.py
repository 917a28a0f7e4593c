# The loss of the authors' released code.
_base_ = '../mmda/p3_ps_cw.py'

model = dict(head=dict(loss=dict(form='released')))
