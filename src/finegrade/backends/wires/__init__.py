"""Wire formats. Each module has `async def complete(link, plan) -> Reply`."""
