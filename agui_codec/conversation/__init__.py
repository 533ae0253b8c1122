"""All that knows about a thread. Nothing here does I/O.

`reducer` folds checked events into the messages of `history` and into the state. `thread` adds what
a session remembers between runs, and `request` makes the next run's input from that.
"""
