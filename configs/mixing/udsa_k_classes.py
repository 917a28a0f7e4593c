# U-DSA and RS2 for ordinary classification, on a backbone 1280 wide. Prompts follow the folders' order.
_base_ = '../_base_/image_folder.py'

model = dict(
    backbone=dict(_delete_=True, type='MobileNetV2'),
    head=dict(
        _delete_=True,
        type='UDSAHead',
        in_channels=1280,
        depth=3,
        prompts=[
            ['a photo of a bird', 'a bird on a branch'],
            ['a photo of a cat', 'a sleeping cat'],
            ['a photo of a dog', 'a dog in a park', 'a puppy'],
        ],
        loss=dict(type='RS2Loss', smoothing=0.1),
    ),
)
