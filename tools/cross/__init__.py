"""Builds the native engine for other platforms, and tests it there. See docs/platforms.md."""
