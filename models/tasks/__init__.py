"""Which examples there are, what each may see, and how they are split."""
