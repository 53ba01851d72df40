"""ART1, with fast learning on the chip."""
