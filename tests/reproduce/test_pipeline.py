from dataclasses import replace

from pdwkit.cli import main
from pdwkit.recognize.models import load_model
from pdwkit.reproduce import pipeline
from pdwkit.training.episodes import Episode


def test_a_tiny_reproduction_gives_every_table_and_resumes(tmp_path, monkeypatch, capsys):
    counts = dict.fromkeys(("test_episodes", "epochs", "model_trials", "trial_episodes"), 1)
    tiny = replace(
        pipeline.SIZES["quick"],
        training_episodes=2,
        box_trials=3,
        trial_epochs=1,
        tuned_epochs=1,
        **counts,
    )
    monkeypatch.setitem(pipeline.SIZES, "quick", tiny)
    seeds, simulated = [], Episode.simulated
    monkeypatch.setattr(Episode, "simulated", lambda *a: seeds.append(a[1]) or simulated(*a))

    assert main(["reproduce", "pipeline", "--out", str(tmp_path)]) == 0
    first = capsys.readouterr()
    assert len(seeds) == len(set(seeds)) == 3
    assert first.out.strip() == (tmp_path / "tables.md").read_text(encoding="utf-8").strip()
    lines = [" ".join(line.split()) for line in first.out.splitlines()]
    assert [line[10] for line in lines if line.startswith("### Table")] == list("245789")
    assert "| encoder parameters | 2112 | 2112 | 1584 | 1584 |" in lines
    # Timing picks among the thresholds that are perfect on two episodes; some miss on a third.
    deinterleaving = next(line for line in lines if line.startswith("| deinterleaving | 100 |"))
    assert 95 < float(deinterleaving.split("|")[3]) <= 100
    for figure in ("figure-6.png", "figure-7.png"):
        assert (tmp_path / figure).read_bytes().startswith(b"\x89PNG")
    design = load_model(tmp_path / "gru-tuned.safetensors").design
    assert (len(design.classes), design.shortest) == (43, 64)

    assert main(["reproduce", "pipeline", "--out", str(tmp_path)]) == 0
    again = capsys.readouterr()
    assert again.out == first.out
    assert "Epoch 1" in first.err
    assert "Epoch 1" not in again.err
