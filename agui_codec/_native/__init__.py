"""The native engine. Its sources are under src/."""
