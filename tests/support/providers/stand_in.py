"""What the providers' stand-ins share: an event loop on a thread of its own, and HTTP servers."""

import asyncio
import ssl
import threading
import time
from contextlib import AsyncExitStack

from aiohttp import web

from cashout_local.stack.ports import HOST, free_port


def now_ms():
    return time.time_ns() // 10**6


class StandIn:
    """A subclass starts its servers in `serve`, and registers how to stop them in `cleanup`."""

    def __init__(self, authority):
        self.authority = authority
        self.cleanup = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.call(self.serve())
        return self

    def __exit__(self, *_):
        self.call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def server_tls(self, authority=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain((authority or self.authority).server_file)
        return context

    async def serve_http(self, handler, tls=None):
        """Return the URL at which `handler` gets every request."""
        runner, port = web.ServerRunner(web.Server(handler)), free_port()
        await runner.setup()
        self.cleanup.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, HOST, port, ssl_context=tls).start()
        return f"{'https' if tls else 'http'}://{HOST}:{port}"

    async def serve_tcp(self, handler, tls=None):
        server = await asyncio.start_server(handler, HOST, port := free_port(), ssl=tls)
        self.cleanup.callback(server.close)
        return port

    async def _stop(self):
        await self.cleanup.aclose()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
