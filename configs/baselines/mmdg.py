# MMDG. It released no training script, so it trains as DADM does. Its prototypes span many batches.
_base_ = 'dadm.py'

model = dict(type='MMDGClassifier', prototype_loss=dict(rate=0.1))
