"""What a warm-up did, in words."""

from datetime import datetime, tzinfo

from rehit.engine.warming import Warmed


def describe_plan(warmed: Warmed) -> str:
    cost = "an unknown amount" if warmed.estimated_cost is None else f"about ${warmed.estimated_cost:.4f}"
    what = f"The shared prefix has about {warmed.tokens:,} tokens on {warmed.model or 'this model'}."
    return f"{what} Writing it for {warmed.lifetime / 60:g} minutes costs {cost}."


def describe_outcome(warmed: Warmed, zone: tzinfo | None = None) -> str:
    """With no zone, times are local."""
    usage, cost = warmed.usage, "" if warmed.cost is None else f", for ${warmed.cost:.4f}"
    if warmed.state == "planned":
        return "Nothing was sent."
    if warmed.state == "elsewhere":
        return "It has been warmed for this scope already."
    if warmed.expires_at is None:
        return f"The provider cached nothing{cost}. The prefix may be below its minimum, or this host may not cache."
    until = f"{datetime.fromtimestamp(warmed.expires_at, zone).astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"
    if usage is None or warmed.state == "unconfirmed":
        return f"Sent{cost}. This provider's usage does not show writes. Count on the entry until {until}."
    done = (
        f"Wrote {usage.cache_write_tokens:,}" if warmed.state == "written" else f"Renewed {usage.cache_read_tokens:,}"
    )
    return f"{done} tokens{cost}. The entry lasts until {until}, and each read renews it."
