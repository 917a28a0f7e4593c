# CPW to S with less work: depth and IR go through the tower at 96 pixels, 37 tokens each in place of 197.
_base_ = 'p1_cpw_s.py'

model = dict(image_sizes=dict(depth=96, ir=96))
