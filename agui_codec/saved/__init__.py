"""Reads runs that were saved to a file, as SSE, protobuf, JSON lines or a JSON array."""
