# One prompt a class, with smoothing.
_base_ = '../mmda/p3_ps_cw.py'

model = dict(head=dict(prompts_per_class=1))
