"""A trained policy as an agent: a callable, an ONNX file or a Stable-Baselines3 file."""
