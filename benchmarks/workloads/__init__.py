"""Each module here adds workloads with `@workload`."""
