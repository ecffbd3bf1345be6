"""Where the thing is in each picture, as its label's other pictures show."""
