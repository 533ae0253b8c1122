"""Frames to events and back."""
