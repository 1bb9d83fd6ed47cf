"""A trained policy as an agent: a callable, a model's file or a server. Start at `player.py`."""
