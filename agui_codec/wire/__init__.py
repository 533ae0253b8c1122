"""Bytes to events and events to bytes, as Server-Sent Events and as protobuf."""
