from agui_codec.streams cimport pump as pumps
from agui_codec.streams cimport reader as readers
