"""IQ samples to pulses. `extractor.Extractor` is the way in."""
