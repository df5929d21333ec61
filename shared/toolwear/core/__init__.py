"""Words, errors, limits, and the record types that several layers share."""
