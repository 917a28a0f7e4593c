# Any timm model inside MMDA. The widths of the neck and the head follow from it.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(
    backbone=dict(_delete_=True, type='TIMMBackbone', model_name='resnet18.a1_in1k', pretrained=True),
    data_preprocessor=dict(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]),
)
