"""Checked events to messages and state. No I/O."""
