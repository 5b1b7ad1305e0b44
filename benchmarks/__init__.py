"""Scripts behind the figures in docs/results.md. Each writes a CSV file to `results/`."""
