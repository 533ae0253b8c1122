from agui_codec.pump import Pump as Pump
from agui_codec.pump import closers as closers
