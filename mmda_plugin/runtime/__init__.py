"""From a capture to a verdict. With an export, this needs only NumPy, Pillow and ONNX Runtime."""
