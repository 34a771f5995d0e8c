"""One chat completion over HTTP. The SDK's own request takes three times the CPU, which is what limits a fan-out."""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi

from upturn.llm.endpoint import Endpoint, Task
from upturn.llm.outcomes import Outcome, read_reply

Call = Callable[[str], Awaitable[Outcome]]

_CONNECT_SECONDS = 5
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.InvalidURL,
)


@asynccontextmanager
async def connected(endpoint: Endpoint, task: Task) -> AsyncIterator[Call]:
    """Yield a function that sends a request's body once. Retrying is for the caller, within the quota."""
    url, proxy = f"{endpoint.base_url}/chat/completions", _proxy(endpoint.base_url)
    trusted = ssl.create_default_context()
    trusted.load_verify_locations(certifi.where())

    async def call(body: str) -> Outcome:
        try:
            async with session.post(url, data=body.encode(), proxy=proxy) as response:
                text = await response.text("utf-8", errors="replace")
        except _NEVER_SENT:
            return Outcome("unavailable", error="cannot connect")
        except (aiohttp.ClientError, TimeoutError):
            return Outcome("unavailable", error="no reply", billable=True)
        return endpoint.redacted(read_reply(response.status, text, response.headers, task.check))

    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=trusted),
        headers=_headers(endpoint),
        timeout=aiohttp.ClientTimeout(endpoint.settings.timeout_seconds, connect=_CONNECT_SECONDS),
    ) as session:
        yield call


def _headers(endpoint: Endpoint) -> dict[str, str]:
    """The SDK's, which name the organisation and the project to bill if the environment does."""
    with endpoint.client() as client:
        headers = {name: value for name, value in client.default_headers.items() if isinstance(value, str)}
    return {"Authorization": f"Bearer {endpoint.api_key()}"} | headers


def _proxy(url: str) -> str | None:
    """Looked up once: aiohttp's `trust_env` would read the environment for every request."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = None if proxy_bypass(parts.netloc) else proxies.get(parts.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
