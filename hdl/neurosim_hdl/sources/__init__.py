"""The host's side of each core: from a model to its design, and from its data to requests and back."""
