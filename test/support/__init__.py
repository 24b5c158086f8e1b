"""Code that several tests share. Benchmarks may import it too."""
