from typing import final

@final
class Turn: ...
