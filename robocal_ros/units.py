"""Units that several capabilities count in."""

SECOND = 10**9  # Stamps are whole nanoseconds, which a float would round.
