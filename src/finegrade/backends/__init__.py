"""Back ends: each sends one request to one kind of model."""
