"""Reads and writes protobuf in Python, including all that the native fast paths decline."""
