"""What each kind of result says of itself: a module for each `Result._account`."""
