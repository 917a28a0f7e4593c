# A camera with no infrared. The IR files are never opened.
_base_ = '../mmda/p1_cpw_s.py'

model = dict(modalities=['rgb', 'depth'])
