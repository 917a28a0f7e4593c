# The paper's fine-tuning at a size that a CPU trains in minutes, with its rate and its augmentation.
recipe = dict(
    model=dict(image_sizes=dict(rgb=96, depth=96, ir=96)),
    train_dataloader=dict(batch_size=12),
    auto_scale_lr=dict(base_batch_size=12),
    train_cfg=dict(max_epochs=3),
)
