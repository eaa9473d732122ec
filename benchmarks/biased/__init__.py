"""Whether the figures of a job are true under biased labels, late labels and spoiled features."""
