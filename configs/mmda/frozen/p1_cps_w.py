_base_ = ['../p1_cps_w.py', '../../recipes/frozen.py']
_base_.merge(_base_.pop('recipe'))

work_dir = 'work_dirs/frozen_p1_cps_w'
