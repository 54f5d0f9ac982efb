"""Units with structure: case mix, further groupings, time and neighbours."""
