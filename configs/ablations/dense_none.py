_base_ = 'align_vanilla.py'

model = dict(neck=dict(attention='none'), head=dict(num_experts=1))
