from pdwkit.cli import main
from pdwkit.reproduce import transfer


def test_the_tables_set_our_figures_beside_the_papers(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(transfer.SIZES, "quick", transfer.Size(60, (0.15,), 1, 2))
    assert main(["reproduce", "transfer", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines()]
    # The paper's modes are so far apart that the plain SVM makes no mistake.
    assert ["1 SVM1_TransferOne", "52.6", "100"] in rows
    assert ["TrAdaBoost_Online", "TrAdaBoost, refitted", "5.3"] in [row[:3] for row in rows]
    assert (tmp_path / "tables.md").read_text(encoding="utf-8").strip() == printed.strip()
    for name in ("accuracy.png", "online.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")
