import pytest
from optuna.distributions import FloatDistribution

from pdwkit.errors import PdwkitError
from pdwkit.training.search import Outcome, search

SPACE = {"x": FloatDistribution(0, 1)}


def hill(trial):
    return Outcome(-((trial.params["x"] - 0.3) ** 2))


def run(record, trials, objective=hill, name="hill"):
    return search(SPACE, objective, trials=trials, seed=0, record=record, name=name)


def test_the_search_finds_a_peak_and_resumes_to_the_same_trials(tmp_path):
    unbroken = run(tmp_path / "a.json", 9)
    assert unbroken[-1].values["x"] == pytest.approx(0.3, abs=0.01)

    run(tmp_path / "b.json", 7)
    asked = []
    assert run(tmp_path / "b.json", 9, lambda trial: asked.append(1) or hill(trial)) == unbroken
    assert len(asked) == 2


def test_trials_of_another_search_are_not_reused(tmp_path):
    first = run(tmp_path / "a.json", 2)
    assert run(tmp_path / "a.json", 1, lambda trial: Outcome(5.0), "other")[0].outcome.score == 5
    assert run(tmp_path / "a.json", 2, objective=None) == first


def test_a_trial_behind_the_median_is_pruned(tmp_path):
    def objective(trial):
        score = [1, 2, 3, 4, 5, 2.5, 9][trial.number]
        trial.report(score, 1)
        return Outcome(score, bool(trial.should_prune()))

    trials = run(tmp_path / "a.json", 7, objective)
    assert [trial.outcome.score for trial in trials if trial.outcome.pruned] == [2.5]


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "cannot be read"), ('{"format": 2}', "format 2")]
)
def test_a_bad_record_is_refused(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(PdwkitError, match=cause):
        run(tmp_path / "a.json", 1)
