"""Uvicorn's fast HTTP/1.1 parser, made to read the body of a request that offers an upgrade.

Java's HttpClient and `curl --http2` send `Upgrade: h2c`. A server may ignore the offer, but httptools stops
at the end of the headers and reports an empty body. Uvicorn's other parser, h11, takes six times as long.
"""

import asyncio
from typing import Any

from httptools import HttpParserInvalidMethodError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class HttpProtocol(HttpToolsProtocol):
    """Passes over such a request at first, and parses it again without its `Upgrade` header."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.parser = _UpgradeParser(self)

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            if self.scope["method"] == "POST":
                self.cycle.transport = _OneWrite(self.transport)  # type: ignore[assignment]

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()


class _OneWrite:
    """Sends an answer's head with its body. Uvicorn would send two packets, and hold the GIL for both."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            self._transport.write(self._head + data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _UpgradeParser(HttpRequestParser):
    def __init__(self, protocol: HttpProtocol) -> None:
        super().__init__(protocol)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # as Uvicorn does
        self._protocol = protocol

    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        parser = self
        while True:
            try:
                return HttpRequestParser.feed_data(parser, data)
            except HttpParserUpgrade as offer:
                data = parser._head_without_upgrade() + data[offer.args[0] :]
                parser = self._protocol.parser = _UpgradeParser(self._protocol)

    def _head_without_upgrade(self) -> bytes:
        method, version = self.get_method(), self.get_http_version().encode()
        if method == b"CONNECT":  # an upgrade whatever its headers
            raise HttpParserInvalidMethodError
        headers = (b"%s: %s\r\n" % header for header in self._protocol.headers if header[0] != b"upgrade")
        return b"%s %s HTTP/%s\r\n%s\r\n" % (method, self._protocol.url, version, b"".join(headers))
