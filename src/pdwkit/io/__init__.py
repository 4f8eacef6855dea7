"""Files and tables in, pulses out; and the result files."""
