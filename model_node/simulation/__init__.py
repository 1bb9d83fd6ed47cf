"""A run of a world: episodes, the scheduler, the action queue and the journal."""
