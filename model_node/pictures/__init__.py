"""An engine's own picture, drawn from a snapshot in another process so that no tick waits."""
