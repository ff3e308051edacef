"""Compare distances between people in the true trait (construct), recorded data and scores."""
