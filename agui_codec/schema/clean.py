"""Says whether a value is clean. The Python engine never does, so the stages see everything."""

from agui_codec.schema.kinds import Kind
from agui_codec.schema.view import EventView


def show_if_clean(view: EventView, event: object) -> bool:
    """True, with `view` filled, only if no stage would translate, strip or refuse any of it."""
    return False


def is_clean(value: object, kind: Kind) -> bool:
    """The same for any record or union of the protocol table."""
    return False
