"""List prices and context sizes of hosted models, from genai-prices."""

from collections.abc import Callable
from dataclasses import dataclass

from finegrade.backends.endpoints import Endpoint
from finegrade.usage import Usage


@dataclass(frozen=True)
class Listing:
    """What the price list knows of a model."""

    price: Callable[[Usage], float] | None = None
    context: int | None = None


def look_up(endpoint: Endpoint, model: str) -> Listing:
    """The endpoint's own figures where it has them, else the list's, else nothing."""
    unlisted = Listing(endpoint.price, endpoint.context)
    if not endpoint.price_list:
        return unlisted
    import genai_prices

    def quote(usage: Usage) -> genai_prices.types.PriceCalculation:
        counts = genai_prices.Usage(
            input_tokens=max(
                usage.input_tokens, usage.cached_input_tokens + usage.cache_write_tokens
            ),
            cache_read_tokens=usage.cached_input_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
        )
        return genai_prices.calc_price(counts, model, provider_id=endpoint.price_list)

    try:
        listed = quote(Usage()).model
    except LookupError:
        return unlisted
    return Listing(
        endpoint.price or (lambda usage: float(quote(usage).total_price)),
        endpoint.context or listed.context_window,
    )
