"""What a reviewer asks of a finished job: explanations, rings and what to label next."""
