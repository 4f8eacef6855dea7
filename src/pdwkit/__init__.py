"""Sort received radar pulses by emitter, measure each one's patterns, and name it."""
