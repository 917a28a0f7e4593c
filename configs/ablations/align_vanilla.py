# One prompt a class, and no smoothing.
_base_ = '../mmda/p3_ps_cw.py'

model = dict(head=dict(prompts_per_class=1, loss=dict(smoothing=0.0)))
