"""Algorithm 1 on a finite table: partition the people, learn parameters, generate samples."""
