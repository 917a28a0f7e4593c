# What `mmda distill` trains: four stages of MobileNetV4 at 80 pixels. It takes the teacher's modalities and margin.
# `mmda test` takes this config for a student, and `mmda train` fits the same model to labels.
_base_ = 'p1_cpw_s.py'

model = dict(
    backbone=dict(
        _delete_=True, type='TimmStages', model_name='mobilenetv4_conv_small.e2400_r224_in1k', stages=4, centre=True
    ),
    freeze_backbone=True,  # tuning it ranks no better, and its threshold transfers worse
    head=dict(penalty=1.0),
    image_sizes=dict(_delete_=True, rgb=80, depth=80, ir=80),
    precision='fp32',
    data_preprocessor=dict(
        mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225], augments=[dict(type='SensorAugment', prob=0.7)]
    ),
)
train_dataloader = dict(dataset=dict(image_size=80))
val_dataloader = dict(dataset=dict(image_size=80))
test_dataloader = dict(dataset=dict(image_size=80))
optim_wrapper = dict(optimizer=dict(lr=3e-2), paramwise_cfg=None)
train_cfg = dict(max_epochs=30)

work_dir = 'work_dirs/student'
