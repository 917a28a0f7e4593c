_base_ = 'align_vanilla.py'

model = dict(neck=dict(attention='mhsa'), head=dict(num_experts=4))
