"""Sends the outbox's webhooks, as version 1.0 of the Standard Webhooks specification has them."""

import asyncio
import base64
import hmac
import logging
import ssl
import threading
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cache

import httpx

from steadygraph.errors import InvalidInputError, SteadygraphError
from steadygraph.graphs.wording import quote
from steadygraph.settings import Settings, webhook_key
from steadygraph.store.outbox import LONGEST_PAUSE_SECONDS, Letter, Outbox

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 15.0
_CLAIM_SECONDS = TIMEOUT_SECONDS + 10
_MOST_TO_ONE_RECEIVER = 16
_OVERLOADED = (429, 502, 504)
_BREATHER_SECONDS = 5.0
_PORTS = {"http": 80, "https": 443}


def checked_url(text: str, settings: Settings) -> httpx.URL:
    """Read by the library that will send to it, so that both mean the same host."""
    if not settings.webhook_hosts:
        raise InvalidInputError(
            "Webhooks are off. The operator turns them on with STEADYGRAPH_WEBHOOK_HOSTS and "
            "STEADYGRAPH_WEBHOOK_SECRET.",
            code="webhook_not_allowed",
        )
    try:
        url = httpx.URL(text)
        port = _PORTS[url.scheme] if url.port is None else url.port
        is_sound = url.scheme in _PORTS and url.host and 0 < port < 2**16 and not url.userinfo
    except (httpx.InvalidURL, KeyError, ValueError):
        is_sound = False
    if not is_sound:
        raise InvalidInputError(
            "webhook_url must be a whole http:// or https:// URL, without a user or a password.",
            code="invalid_request",
        )
    host = f"[{url.host}]" if ":" in url.host else url.raw_host.decode()
    if not {url.host, host, f"{host}:{port}"} & {entry.lower() for entry in settings.webhook_hosts}:
        raise InvalidInputError(
            f"Webhooks may not go to {quote(f'{host}:{port}')}. The operator lists the hosts that "
            "they may go to in STEADYGRAPH_WEBHOOK_HOSTS.",
            code="webhook_not_allowed",
        )
    return url


class WebhookSender:
    """Each call has a thread, and each receiver a quota, so a slow one holds up only itself."""

    def __init__(self, outbox: Outbox, settings: Settings) -> None:
        self._outbox = outbox
        self._settings = settings
        self._calls: dict[bytes, list[threading.Thread]] = defaultdict(list)
        self._resting_until: dict[tuple[bytes, str], float] = {}

    def send_due(self) -> None:
        for endpoint, until in list(self._resting_until.items()):
            if until <= time.monotonic():
                del self._resting_until[endpoint]
        waiting: dict[bytes, list[str]] = defaultdict(list)
        for job_id, url in self._outbox.due():
            if (endpoint := _endpoint(url)) not in self._resting_until:
                waiting[endpoint[0]].append(job_id)
        for receiver, job_ids in waiting.items():
            calls = self._calls[receiver]
            calls[:] = [call for call in calls if call.is_alive()]
            if chosen := job_ids[: _MOST_TO_ONE_RECEIVER - len(calls)]:
                for letter in self._outbox.claim(chosen, _CLAIM_SECONDS):
                    calls.append(threading.Thread(target=self._send, args=(letter,), daemon=True))
                    calls[-1].start()

    def _send(self, letter: Letter) -> None:
        with suppress(SteadygraphError):  # With the database away, the claim runs out.
            try:
                answer = asyncio.run(self._post(letter))
            except InvalidInputError as error:  # Its host is no longer listed.
                self._outbox.give_up(letter, error.detail)
            except (TimeoutError, httpx.TimeoutException):
                self._retry(letter, f"No answer came within {TIMEOUT_SECONDS:g} seconds.")
            except Exception as error:
                self._retry(letter, f"The call failed with {type(error).__name__}: {error}"[:300])
            else:
                self._settle(letter, answer)

    async def _post(self, letter: Letter) -> httpx.Response:
        url, body = checked_url(letter.url, self._settings), letter.body.encode()
        headers = self._headers(f"msg_{letter.job_id.removeprefix('j_')}", body)
        async with (
            # For the whole call, as httpx's own timeouts start again with every byte.
            asyncio.timeout(TIMEOUT_SECONDS),
            httpx.AsyncClient(verify=_trust(), trust_env=False, timeout=None) as client,
            client.stream("POST", url, content=body, headers=headers) as answer,
        ):
            return answer  # Its body, of whatever length, is never read.

    def _headers(self, message_id: str, body: bytes) -> dict[str, str]:
        timestamp = str(int(time.time()))
        signed = f"{message_id}.{timestamp}.".encode() + body
        keys = map(webhook_key, self._settings.webhook_secret)
        signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")) for key in keys)
        return {
            "content-type": "application/json",
            "user-agent": "steadygraph",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": " ".join(f"v1,{each.decode()}" for each in signatures),
        }

    def _settle(self, letter: Letter, answer: httpx.Response) -> None:
        cause = f"The receiver answered {answer.status_code}."
        if answer.is_success:
            self._outbox.delivered(letter)
        elif answer.status_code == httpx.codes.GONE:
            self._outbox.give_up(letter, cause)
        else:
            asked = _seconds_until(answer.headers.get("retry-after", ""))
            if rest := asked or (_BREATHER_SECONDS if answer.status_code in _OVERLOADED else 0):
                rest = min(rest, LONGEST_PAUSE_SECONDS)
                self._resting_until[_endpoint(letter.url)] = time.monotonic() + rest
            if answer.is_redirect:
                cause += " Redirects are not followed."
            self._retry(letter, cause, asked)

    def _retry(self, letter: Letter, cause: str, at_least_seconds: float = 0) -> None:
        log.warning("A webhook failed", extra={"job_id": letter.job_id, "cause": cause})
        self._outbox.retry(letter, cause, at_least_seconds)


def _endpoint(text: str) -> tuple[bytes, str]:
    url = httpx.URL(text)
    return url.netloc, url.path


def _seconds_until(retry_after: str) -> float:
    """The header holds seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        when = parsedate_to_datetime(retry_after)
        return max(when.replace(tzinfo=when.tzinfo or UTC).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return 0


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()
