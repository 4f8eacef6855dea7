"""What the units of time, frequency and angle are worth in ours: µs, MHz and degrees."""

import math
from fractions import Fraction

TIME_US = {
    "ps": Fraction(1, 10**6),
    "ns": Fraction(1, 1000),
    "us": Fraction(1),
    "ms": Fraction(1000),
    "s": Fraction(10**6),
    "min": Fraction(60 * 10**6),
}
FREQUENCY_MHZ = {
    "Hz": Fraction(1, 10**6),
    "kHz": Fraction(1, 1000),
    "MHz": Fraction(1),
    "GHz": Fraction(1000),
}
ANGLE_DEG = {"deg": Fraction(1), "rad": Fraction(180 / math.pi), "mrad": Fraction(0.18 / math.pi)}
# Hardly anyone writes a pulse's time in the others.
USUAL_TIMES = ("ns", "us", "ms", "s")
