"""The Zipformer encoder (Yao et al., arXiv 2310.11230). Tensors are (batch, time, channels) throughout."""
