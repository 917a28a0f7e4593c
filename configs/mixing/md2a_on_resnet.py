# MD2A over the 7 x 7 positions of a ResNet's feature map. With no domain labels, a batch is one domain.
_base_ = '../_base_/image_folder.py'

model = dict(neck=dict(type='MD2ANeck', in_channels=512, num_tokens=49))
