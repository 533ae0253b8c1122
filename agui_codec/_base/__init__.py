"""What every layer may use. It imports nothing from the other subpackages at run time.

`engine` chooses between the native and the Python engine, and is imported before all else. `limits`
has the bounds on input, and `reporting` has warnings and the quoting of a peer's text. `objects`
copies and compares JSON values, `hints` has the types that annotations name, `exclusive` keeps an
object to one caller at a time, and `extras` explains a missing optional dependency.
"""
