"""From a plant's wear measurements to a better live model."""
