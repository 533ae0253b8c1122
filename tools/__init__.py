"""The code generator and the cross-platform tests, which users do not install."""
