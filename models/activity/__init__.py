"""What edges say about a node: the table of named columns that models learn from."""
