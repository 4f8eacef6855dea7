"""`pdwkit simulate`."""

from typing import Annotated

from cyclopts import Parameter

from pdwkit.cli.parameters import Flag
from pdwkit.errors import UsageError


def simulate(
    scene: str,
    /,
    *,
    out: Annotated[str, Parameter(allow_leading_hyphen=True)],
    seed: int = 0,
    pulses: int | None = None,
    real_time: Flag = False,
) -> None:
    """Make a labelled capture from a scene.

    Args:
        scene: A TOML file, or a built-in scene: crowded, dfs, endless, modes, noise, one_antenna,
            paper, poor_receiver, twins, wideband.
        out: The file to write (.csv, .parquet, .arrow, .jsonl, .h5), or - for CSV on stdout.
        seed: The same scene and seed give the same capture.
        pulses: Stretch the scene in time to about this many pulses.
        real_time: With --out -, write each pulse when its time comes.
    """
    if real_time and out != "-":
        raise UsageError("--real-time is for a pipe. Add --out -.")

    from pdwkit.cli.progress import progress_bar
    from pdwkit.simulate import load_scene, simulate_chunks
    from pdwkit.simulate.output import write_file, write_stream

    if out == "-":
        write_stream(simulate_chunks(scene, seed, pulses=pulses), real_time)
        return
    with progress_bar() as progress:
        write_file(load_scene(scene), seed, pulses, out, progress)
