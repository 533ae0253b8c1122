"""The protocol table, and what is derived from it."""
