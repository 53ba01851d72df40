"""The feed-forward models."""
