"""The listening socket, a thread for each client, and the path of a request from the guard to its endpoint."""

from __future__ import annotations

import socket
import socketserver
import sys
import threading
import time
from typing import Callable

from hivemind.address import Address
from hivemind.errors import UsageError
from hivemind.fleet import Fleet
from hivemind.gateway.activity import Activity, Visit
from hivemind.gateway.endpoints import Call, error_body, find_endpoint
from hivemind.gateway.exchange import Exchange
from hivemind.gateway.guard import admit
from hivemind.gateway.intake import HangUps
from hivemind.gateway.refusal import HUNG_UP, Refusal, as_refusal
from hivemind.gateway.service import Service
from hivemind.system.descriptors import allow_descriptors

MOST_CONNECTIONS = 500  # Windows can watch 512 sockets at once
_DESCRIPTORS_EACH = 4  # the client, the machine, a hedge and a probe
_TICK_SECONDS = 0.1


class Gateway(socketserver.ThreadingTCPServer):
    """Listens as soon as it is made. `on_finish` is told of each request to a model, from that request's thread."""

    daemon_threads = True
    request_queue_size = MOST_CONNECTIONS
    allow_reuse_address = sys.platform != "win32"  # there, it would let two servers share the port

    def __init__(
        self, fleet: Fleet, address: Address, token: str = "", on_finish: Callable[[Visit], object] = lambda _: None
    ) -> None:
        if not token and not address.is_loopback:
            raise UsageError(
                f"Listening on {address} would open your machines to the whole network. "
                "Set HIVEMIND_TOKEN to a secret, and give it to each client as its API key."
            )
        self.service, self.token, self.hang_ups = Service(fleet, Activity(on_finish)), token, HangUps()
        self.seats = threading.Semaphore(MOST_CONNECTIONS)
        self._checked = 0.0
        allow_descriptors(MOST_CONNECTIONS * _DESCRIPTORS_EACH)
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        super().__init__((address.host, address.port), _Client)
        self.address = address._replace(port=self.server_address[1])

    def serve_forever(self, poll_interval: float = _TICK_SECONDS) -> None:
        super().serve_forever(poll_interval)

    def service_actions(self) -> None:
        if time.monotonic() - self._checked > _TICK_SECONDS / 2:
            self._checked = time.monotonic()
            self.hang_ups.check()


class _Client(Exchange):
    server: Gateway

    def handle(self) -> None:
        self._is_seated = self.server.seats.acquire(blocking=False)
        try:
            super().handle()
        finally:
            if self._is_seated:
                self.server.seats.release()

    def respond(self) -> None:
        if not self._is_seated:
            raise Refusal(503, f"The gateway has its limit of {MOST_CONNECTIONS} connections. Try again shortly.")
        admit(self.headers, self.server.token)
        data = self.body()
        endpoint = find_endpoint(self)
        try:
            with self.server.hang_ups.watching(self.connection) as cancel:
                endpoint(Call(self, self.server.service, data, cancel))
        except Exception as error:
            refusal = as_refusal(error)
            if refusal.status == 500:
                self.server.handle_error(self.request, self.client_address)
            if refusal.status != HUNG_UP and not self.is_streaming:
                raise refusal from None
            self.close_connection = True

    def refuse(self, refusal: Refusal) -> None:
        self.send_json(error_body(self.place, refusal), refusal.status, refusal.headers)
