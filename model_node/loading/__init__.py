"""From the name of a task or an experiment to its Setup."""
