"""What each core computes, in software, and the vectors that test it."""
