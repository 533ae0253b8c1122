from agui_codec.streams cimport reader as readers
from agui_codec.streams.pump cimport Pump
