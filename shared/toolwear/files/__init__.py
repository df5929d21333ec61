"""Tables and recordings, as users save them."""
