"""When the next request may go. One pacer serves the whole job."""

from collections import deque

from upturn.llm.outcomes import Outcome

# Requests reach the server a little unevenly, so the pace stays just under the limit.
_HEADROOM = 0.985
# A late request may be made up for within this time, so that scheduling delays do not cost quota.
_CATCH_UP_SECONDS = 0.05
_SLOW_DOWN, _RECOVERY_EACH_SECOND = 0.9, 0.02
# A pace that was guessed from 429s doubles this soon at first, and later with each time that it has to be
# guessed again.
_FIRST_DOUBLING_SECONDS, _LONGEST_DOUBLING_SECONDS = 0.5, 35
_WINDOW_SECONDS = 10
# A stray 429 says little about the quota; this share of recent replies does.
_THROTTLED_SHARE = 0.1


class Pacer:
    """Spaces requests evenly under both limits, and slows down if the server still pushes back."""

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._set = (requests_per_minute, tokens_per_minute)
        self._told: tuple[float | None, float | None] = (None, None)
        self._free_at = [float("-inf")] * 2
        self._paused_until = self._slowed_at = float("-inf")
        self._share = 1.0
        self._guessed_per_minute: float | None = None
        self._doubling_seconds = 0.0
        self._replies: deque[tuple[float, bool]] = deque(maxlen=200)

    @property
    def limits(self) -> list[float | None]:
        """Requests and tokens a minute: the lower of the user's figure and the server's."""
        return [min(filter(None, pair), default=None) for pair in zip(self._set, self._told, strict=True)]

    def wait(self, now: float) -> float:
        return max(*self._free_at, self._paused_until, now) - now

    def send(self, now: float, tokens: float) -> None:
        limits = self.limits
        share = self._share_at(now)
        if not any(limits):
            limits[0] = self._guessed_per_minute
        for index, (amount, limit) in enumerate(zip((1, tokens), limits, strict=True)):
            if limit:
                start = max(self._free_at[index], now - _CATCH_UP_SECONDS)
                self._free_at[index] = start + 60 * amount / (limit * _HEADROOM * share)

    def learn(self, now: float, outcome: Outcome) -> None:
        self._told = (outcome.requests_per_minute or self._told[0], outcome.tokens_per_minute or self._told[1])
        self._replies.append((now, outcome.kind == "throttled"))
        if outcome.kind != "throttled":
            return
        already_paused = now < self._paused_until
        self._paused_until = max(self._paused_until, now + (outcome.retry_after or 0.25))
        recent = [throttled for at, throttled in self._replies if at > now - _WINDOW_SECONDS]
        if already_paused or now < self._slowed_at + 1 or sum(recent) < _THROTTLED_SHARE * len(recent):
            return
        if any(self.limits):
            self._share = max(self._share_at(now) * _SLOW_DOWN, 0.05)
        else:
            # The server tells no limit, so take the rate at which it has been answering.
            span = min(max(now - self._replies[0][0], 1), _WINDOW_SECONDS)
            answered = recent.count(False)
            self._guessed_per_minute, self._share = 60 * max(answered, 1) / span, _SLOW_DOWN
            earlier = self._doubling_seconds if now < self._slowed_at + 60 else 0
            self._doubling_seconds = min(
                max(_FIRST_DOUBLING_SECONDS, 3 * earlier, answered / 4), _LONGEST_DOUBLING_SECONDS
            )
        self._slowed_at = now

    def _share_at(self, now: float) -> float:
        elapsed = now - self._slowed_at
        if any(self.limits) or not self._doubling_seconds:
            return min(self._share + _RECOVERY_EACH_SECOND * elapsed, 1)
        return float(self._share * 2 ** min(elapsed / self._doubling_seconds, 30))
