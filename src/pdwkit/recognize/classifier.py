"""The default model: a small network for each of frequency and PRI, over the fits' evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Final, Self, get_args

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray
from pdwkit.emitters import PriPattern, RfPattern
from pdwkit.errors import PdwkitError
from pdwkit.pulses import Pulses
from pdwkit.recognize.evidence import EVIDENCE_VERSION, PRI_EVIDENCE, RF_EVIDENCE, evidence_of
from pdwkit.recognize.study import Study
from pdwkit.recognize.verdicts import Verdict
from pdwkit.timing.rows import in_batches

KIND = "evidence"
RF_PATTERNS: tuple[RfPattern, ...] = get_args(RfPattern)
PRI_PATTERNS: tuple[PriPattern, ...] = get_args(PriPattern)
# A name that is less likely than this misleads more than it helps.
MIN_CONFIDENCE = 0.55
MAX_CONFIDENCE = 0.9999
_SILENT: Final = ("unknown", None)

Network = Sequence[FloatArray]
"""Dense layers with ReLU between them. A layer's last row is its bias."""


def logits(network: Network, evidence: FloatArray) -> FloatArray:
    """Run a network on rows of evidence."""
    for depth, layer in enumerate(network):
        inputs = np.maximum(evidence, 0) if depth else evidence
        # BLAS would start a thread that then spins, and round differently for each size of batch.
        evidence = np.einsum("ij,jk->ik", inputs, layer[:-1]) + layer[-1]
    return evidence


@dataclass(frozen=True)
class EvidenceModel:
    """Names patterns from how well each shape fits."""

    rf: Network
    pri: Network

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Rebuild the model from what `stored` gave."""
        if settings.get("evidence") != EVIDENCE_VERSION:
            raise PdwkitError("the model is for another version of pdwkit. Train it again.")
        rf, pri = (
            [arrays[name].astype(np.float64) for name in sorted(arrays) if name.startswith(part)]
            for part in ("rf.", "pri.")
        )
        for network, inputs, names in (
            (rf, RF_EVIDENCE, RF_PATTERNS),
            (pri, PRI_EVIDENCE, PRI_PATTERNS),
        ):
            widths = [inputs, *(layer.shape[-1] for layer in network[:-1]), len(names)]
            if [layer.shape for layer in network] != [(a + 1, b) for a, b in pairwise(widths)]:
                raise PdwkitError("the model's weights do not fit together. Train it again.")
        return cls(rf, pri)

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return the settings and arrays of a model file."""
        return {"evidence": EVIDENCE_VERSION}, {
            f"{part}.{depth}": layer.astype(np.float32)
            for part, network in (("rf", self.rf), ("pri", self.pri))
            for depth, layer in enumerate(network)
        }

    def classify(self, trains: Sequence[Pulses]) -> list[Verdict]:
        """Return a verdict for each train, which holds one emitter's pulses in time order."""
        heard = [train for train in trains if len(train)]
        verdicts = iter(in_batches(lambda batch: self.judge(Study.of(batch)), heard))
        return [next(verdicts) if len(train) else Verdict(*_SILENT, *_SILENT) for train in trains]

    def judge(self, study: Study) -> list[Verdict]:
        """Return the verdicts on trains that are already taken apart."""
        (with_rf, on_rf), (with_pri, on_pri) = evidence_of(study)
        rf = dict(zip(with_rf, _choose(self.rf, on_rf, RF_PATTERNS), strict=True))
        pri = dict(zip(with_pri, _choose(self.pri, on_pri, PRI_PATTERNS), strict=True))
        return [Verdict(*rf.get(n, _SILENT), *pri.get(n, _SILENT)) for n in range(study.size)]


def _choose[Name: str](
    network: Network, evidence: FloatArray, names: tuple[Name, ...]
) -> list[tuple[Name, float | None]]:
    """The last name is `unknown`, whose probability is that of a shape outside the vocabulary."""
    scores = logits(network, evidence)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    best = np.where(odds.max(axis=1) >= MIN_CONFIDENCE, odds.argmax(axis=1), -1)
    confidences = np.minimum(odds[np.arange(len(best)), best].round(4), MAX_CONFIDENCE)
    return list(zip([names[each] for each in best], confidences.tolist(), strict=True))
