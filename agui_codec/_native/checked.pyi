from agui_codec.pipeline.checked import Checker as Checker
