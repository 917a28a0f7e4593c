# Anti-spoofing metrics for a stock model. Folders are numbered in order, so attack/ is 0 and live/ is 1.
_base_ = '../_base_/image_folder.py'

val_evaluator = dict(type='FASMetric', threshold=0.5, live_label=1)
test_evaluator = val_evaluator
default_hooks = dict(checkpoint=dict(rule='lowest_eer'))
