"""The experiments of the DGNN and AirGNN papers, run on the code that serves `kind: experiment`."""
