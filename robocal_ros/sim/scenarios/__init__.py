"""Cases with known answers that both the tests and the benchmarks use."""
