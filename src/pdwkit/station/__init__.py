"""`pdwkit stream`: a pipeline between a live source and its events, log and checkpoint."""
