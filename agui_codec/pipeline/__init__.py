"""Events as sent to checked events: the stages, the reader, and the adapters over it."""
