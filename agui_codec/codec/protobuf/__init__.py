"""The general path of the binary wire."""
