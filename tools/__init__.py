"""The generators, which users do not install."""
