"""Work on rows of a flat array, against NumPy on each row."""

import numpy as np
import pytest

from pdwkit.timing.rows import Rows, count_within, in_batches


@pytest.fixture
def parts():
    rng = np.random.default_rng(0)
    return [rng.standard_cauchy(size).round(1) for size in (1, 2, 7, 300, 3, 64)]


def test_order_statistics_leave_out_what_is_not_chosen(parts):
    rows, values = Rows([len(part) for part in parts]), np.concatenate(parts)
    ordered = rows.ordered(values, values > 0.3)
    for row, part in enumerate(parts):
        chosen = np.sort(part[part > 0.3])
        assert np.array_equal(ordered[row], chosen)
        expected = np.median(chosen) if len(chosen) else np.nan
        assert ordered.median()[row] == pytest.approx(expected, nan_ok=True)


def test_trimmed_means(parts):
    bulk = Rows([len(part) for part in parts]).ordered(np.concatenate(parts)).trimmed()
    for part, mean, sd in zip(parts, *bulk.mean_and_sd(), strict=True):
        low, high = np.quantile(part, [0.05, 0.95], method="nearest")
        kept = part[np.abs(part - (low + high) / 2) <= 1.1 * (high - low)]
        assert (mean, sd) == pytest.approx((kept.mean(), kept.std()))


def test_counts_stop_at_the_end_of_each_row(parts):
    table = Rows([len(part) for part in parts]).ordered(np.concatenate(parts)).table
    for part, tally in zip(map(np.sort, parts), count_within(table, width=0.55), strict=True):
        expected = np.searchsorted(part, part + 0.55) - np.arange(len(part))
        assert np.array_equal(tally, np.pad(expected, (0, len(tally) - len(part))))


def test_batches_give_results_in_the_order_of_the_items():
    items, batches = [range(size) for size in (40_000, 3, 70_000, 5, 40_000)], []

    def lengths(batch):
        batches.append([len(item) for item in batch])
        return batches[-1]

    assert in_batches(lengths, items) == [len(item) for item in items]
    assert batches == [[3, 5], [40_000], [40_000], [70_000]]
