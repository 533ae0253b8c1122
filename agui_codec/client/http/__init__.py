"""Runs over HTTP, through httpx2, httpx, requests or aiohttp.

`exchange` makes every decision. `blocking` and `awaiting` do the waiting, and each `with_*` module
speaks to one library, which is imported only if it is used.
"""

from agui_codec.client.http.transports import AsyncHttpTransport, HttpTransport

__all__ = ["AsyncHttpTransport", "HttpTransport"]
