# The full method.
_base_ = '../mmda/p3_ps_cw.py'
