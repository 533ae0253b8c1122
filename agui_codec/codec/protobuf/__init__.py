"""The package of the native protobuf reader, whose sources are under `src/`."""
