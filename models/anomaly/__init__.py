"""The guard, anomaly scores and their reasons."""
