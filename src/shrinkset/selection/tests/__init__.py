"""Tests of one model against another, and against the data."""
