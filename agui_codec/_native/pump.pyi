from agui_codec.framing.pump import Pump as Pump
