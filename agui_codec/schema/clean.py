"""Says whether a value is clean: whether no stage would translate, strip or refuse any of it.

Only the native engine has this shortcut. Here the answer is always no, so the stages look at all.
"""

from agui_codec.schema.event_kinds import EventView
from agui_codec.schema.kinds import Kind


def show_if_clean(view: EventView, event: object) -> bool:
    """Tells whether the event is clean, and if so fills `view` from it."""
    return False


def is_clean(value: object, kind: Kind) -> bool:
    """Tells whether the value is a clean instance of a record or union of the protocol table."""
    return False
