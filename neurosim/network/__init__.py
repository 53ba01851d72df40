"""The description of a network: plain, validated data."""
