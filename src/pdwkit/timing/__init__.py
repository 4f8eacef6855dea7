"""Transmit times recovered from arrival times: periods, frames and lost pulses."""
