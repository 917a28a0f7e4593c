# Another open_clip model, by one name. The prompts are encoded by its own text tower.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(backbone=dict(model_name='ViT-B-32'))
