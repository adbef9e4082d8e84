"""What runs a model: PyTorch or ONNX Runtime. Each takes waveforms and gives NumPy arrays."""
