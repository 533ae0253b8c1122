"""What every layer may use: limits, warnings, display and the choice of engine."""
