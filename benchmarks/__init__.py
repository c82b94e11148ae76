"""Quality and speed benchmarks. Run one with `python -m benchmarks.NAME DATA`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Must be set before onnxruntime is imported.
