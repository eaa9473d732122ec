"""What `benchmarks.speed` compares with. They share no code with steadygraph's models."""
