"""Patterns and their measured values, from the pulses of each emitter."""
