"""`--method auto`: gates learnt from the pulses, with timing to settle merges and splits."""
