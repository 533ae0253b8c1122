"""Reads runs that were saved to a file, as SSE, protobuf, JSON lines or a JSON array.

A file's name says little about its form, so `recording.py` tells that from the first bytes. It also
removes what people save along with a body, such as HTTP headers and indentation. A body in one of
the two wires then goes to the ordinary decoder. Saved JSON goes to `json_splitter.py`, which finds
one event at a time, so that a file of any size is read in little memory.

`reading.py` puts the pipeline behind either, as `read_saved_run`. The command line uses a
`Recording` instead, which gives the events as they were sent, each with its place in the file.
"""
