"""The runs behind `size`: the threads that it grows, and the trials that test what it says."""
