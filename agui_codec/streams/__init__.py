"""Chunks to events: the reader, and the sync and async adapters over it."""
