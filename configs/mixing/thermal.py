# A fourth modality: from a `thermal` column, or from <video>/thermal/ beside <video>/color/.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(modalities=['rgb', 'depth', 'ir', 'thermal'])
