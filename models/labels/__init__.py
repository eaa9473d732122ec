"""What can be said of the training labels themselves: which look wrong, and how they are biased."""
