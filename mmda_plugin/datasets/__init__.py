"""Lists, images and samplers. Nothing is imported here, so that reading a list does not load PyTorch."""
