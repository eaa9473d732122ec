"""Jobs, appends, verdicts and webhooks while processes are killed at random."""
