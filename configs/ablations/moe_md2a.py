_base_ = 'align_vanilla.py'

model = dict(neck=dict(attention='md2a'), head=dict(num_experts=4))
