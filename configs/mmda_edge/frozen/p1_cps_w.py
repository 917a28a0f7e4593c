_base_ = ['../../mmda/p1_cps_w.py', '../../recipes/edge_frozen.py']
_base_.merge(_base_.pop('recipe'))

work_dir = 'work_dirs/edge_frozen_p1_cps_w'
