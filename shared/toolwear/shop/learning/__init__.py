"""From a plant's gauge readings to a better live model."""
