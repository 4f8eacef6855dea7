"""One module a suite, each with `run(data: Path | None, quick: bool) -> None`."""
