"""Export of a sieve or a router to ONNX."""

from recrush.utils.requirements import require_extra

require_extra("onnx", "ONNX export")

from recrush.integrations.onnx.export import export_onnx

__all__ = ["export_onnx"]
