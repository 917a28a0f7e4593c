_base_ = 'align_vanilla.py'

model = dict(neck=dict(attention='da'), head=dict(num_experts=1))
