"""All that knows about a thread: its messages and state, and the next request. It does no I/O.

*Folding* is applying checked events to a thread. `reducer` does that, with `calls` for tool calls,
`patch` for JSON Patch, and `editing` for writing text and metadata into messages. `history` keeps
the messages in order, and pairs results with calls. `thread` adds what a session remembers between
runs, which is interrupts and pending calls, and `request` makes the next run's input from that.

Real agents reuse ids, repeat calls and stop halfway, and the specification leaves much of that
open. The rules here go by position, and never guess from what a text says. A *turn* is all that
follows a user message, and an id belongs to its turn. A replay of a stored thread is explicit:
`Session.connect` folds one into an empty thread, so nothing has to recognize it.

The other modules build on the reducer or serve it. `conversation` is its public face, `compaction`
shortens events that will be stored, `linter` finds what `agui-codec check` warns of, and `diff`
computes the patches that a server sends.
"""
