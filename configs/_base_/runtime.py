custom_imports = dict(imports=['mmda_plugin'])
default_scope = 'mmpretrain'
runner_type = 'mmpretrain.MMDARunner'

default_hooks = dict(
    data_check=dict(type='DataCheckHook'),
    train_step=dict(type='TrainStepHook'),
    param_scheduler=dict(type='ParamSchedulerHook'),
    calibration=dict(type='CalibrationHook'),
    checkpoint=dict(type='AtomicCheckpointHook'),
    results=dict(type='ResultsHook'),
    logger=dict(type='LoggerHook', interval=10),
)
visualizer = dict(type='Visualizer', vis_backends=[dict(type='LocalVisBackend')])
env_cfg = dict(mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0), dist_cfg=dict(backend='nccl'))
randomness = dict(seed=0)
log_level = 'INFO'
load_from = None
resume = False
