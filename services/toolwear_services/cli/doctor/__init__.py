"""`toolwear doctor`: checks everything that a plant file names, and changes none of it."""
