_base_ = ['../../mmda/p1_psw_c.py', '../../recipes/edge_frozen.py']
_base_.merge(_base_.pop('recipe'))

work_dir = 'work_dirs/edge_frozen_p1_psw_c'
