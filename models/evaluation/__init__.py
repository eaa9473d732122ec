"""From scores to numbers that can be believed: calibration, thresholds, metrics and drift."""
