"""What every layer may use: the choice of engine, limits, warnings and type hints."""
