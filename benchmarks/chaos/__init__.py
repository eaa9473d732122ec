"""Jobs, appends, events, verdicts and webhooks while processes are killed at random."""
