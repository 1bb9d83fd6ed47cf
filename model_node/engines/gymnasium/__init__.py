"""What it takes to run a Gymnasium environment as a task."""
