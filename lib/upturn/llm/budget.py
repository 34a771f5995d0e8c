"""The hard cap on what one command spends."""

from dataclasses import dataclass

from upturn.llm.endpoint import Price
from upturn.llm.outcomes import Outcome


@dataclass
class Budget:
    """A request reserves the most that it could cost, so those in flight cannot pass the cap together."""

    cap: float
    spent: float = 0
    reserved: float = 0

    def fits(self, worst: float) -> bool:
        return self.spent + self.reserved + worst <= self.cap + 1e-12

    def reserve(self, worst: float) -> None:
        self.reserved += worst

    def settle(self, worst: float, cost: float) -> None:
        self.reserved = max(self.reserved - worst, 0)
        self.spent += cost


def cost_of(outcome: Outcome, price: Price, worst: float) -> float:
    """A call that times out may have been billed, so without the server's counts it costs the most that it could."""
    if outcome.input_tokens is None or outcome.output_tokens is None:
        return worst if outcome.billable else 0
    return price.of(outcome.input_tokens, outcome.output_tokens)


def call_row(key: str, subject: str | None, outcome: Outcome, cost: float | None) -> dict[str, object]:
    """The columns of `llm_calls` that differ from call to call."""
    return {
        "request_key": key,
        "subject": subject,
        "status": "answered" if outcome.kind == "answered" else "failed",
        "response": outcome.response,
        "error": outcome.error,
        "input_tokens": outcome.input_tokens,
        "output_tokens": outcome.output_tokens,
        "cost_usd": cost,
    }
