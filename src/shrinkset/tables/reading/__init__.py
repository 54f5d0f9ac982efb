"""From a file's bytes to a grid of cells, and what is found in that grid."""
