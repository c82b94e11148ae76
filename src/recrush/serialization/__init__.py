"""The model format: typed JSON trees with safetensors weights, and their migrations."""
