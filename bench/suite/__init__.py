"""What all families of benchmarks share: their interface, the timing loop, the results file and its reports."""
