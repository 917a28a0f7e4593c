_base_ = ['../../mmda/p1_cpw_s.py', '../../recipes/plus_frozen.py']
_base_.merge(_base_.pop('recipe'))

work_dir = 'work_dirs/plus_frozen_p1_cpw_s'
