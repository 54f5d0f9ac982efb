"""Frames and files, in and out."""
