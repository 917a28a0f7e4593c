_base_ = ['p1_cpw_s.py', '../recipes/smoke.py']
_base_.merge(_base_.pop('recipe'))
