"""Bytes to frames: Server-Sent Events and the length prefix."""
