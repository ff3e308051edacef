"""How a user's columns become numbers and codes, the same way in training and in scoring."""
