# Fine-tuned CLIP with a linear layer on the three embeddings; under the frozen recipe, a linear probe.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(neck=None, head=dict(_delete_=True, type='LinearProbeHead'))
