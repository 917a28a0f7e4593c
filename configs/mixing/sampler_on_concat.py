# Each part of a ConcatDataset is a domain. The second camera's images are in <root>/train_b.
_base_ = '../_base_/image_folder.py'

first = _base_.train_dataloader.dataset
train_dataloader = dict(
    batch_size=32,
    sampler=dict(_delete_=True, type='DomainAwareSampler', batch_size=32),
    dataset=dict(_delete_=True, type='ConcatDataset', datasets=[first, dict(first, data_root=first.data_root + '_b')]),
)
