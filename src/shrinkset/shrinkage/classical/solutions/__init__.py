"""The closed forms, as solutions of one table each."""
