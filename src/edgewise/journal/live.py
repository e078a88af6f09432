"""A release with the journal replayed onto it. It is what every operation answers from."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise.calibration.estimating import Estimate, estimate_observability
from edgewise.errors import InvalidInput
from edgewise.governance.gaps import Predictor
from edgewise.governance.refitting import LiveCompetence
from edgewise.governance.verdicts import CONFIRMED, EDGE_VERDICTS
from edgewise.journal.entries import Entry
from edgewise.journal.replay import Replay
from edgewise.release.release import Release
from edgewise.scorers.loading import load_scorer

if TYPE_CHECKING:
    from edgewise.journal.store import Journal

REVIEWED_SHARE = 0.9  # of a sample, since reviewers who leave out the hard cases bias it


class Live:
    """Nothing may read it while entries are applied. The release itself is never changed."""

    def __init__(self, release: Release, journal: "Journal | None" = None, device: str | None = None) -> None:
        self.release, self.journal, self.device = release, journal, device
        self.replay = replay = Replay(release.graph)
        replay.scorer = self.scorer = load_scorer(release.scorer.kind, replay.graph, release.scorer.tensors(), device)
        replay.competence = LiveCompetence(release.competence, replay.graph) if release.competence else None
        self._predictor: Predictor | None = None

    def recalibrated(self, release: Release) -> "Live":
        """For a release with the same parts. The two share everything but the calibration."""
        other = copy.copy(self)
        other.release, other._predictor = release, None
        return other

    @property
    def predictor(self) -> Predictor:
        competence = self.replay.competence.model if self.replay.competence else None
        if self._predictor is None or self._predictor.competence is not competence:
            self._predictor = Predictor(self.scorer, self.release.calibration, competence, self.replay.verdicts)
        return self._predictor

    @property
    def position(self) -> int:
        return self.replay.position or self.release.included[0]

    def unread(self, until: int | None = None) -> tuple[Iterator[list[Entry]], int]:
        """The entries to apply, in pages, and the position to `reach` after them. It changes nothing that is read."""
        replay, (included, stamp) = self.replay, self.release.included
        if not self.journal:
            return iter(()), 0
        end = self.journal.position()
        if end and not replay.position:
            replay.included = included if self.journal.stamp(included) == stamp else 0
        if until is not None and not replay.included <= until <= end:
            raise InvalidInput(
                f"--as-of must be from {replay.included}, which this release was trained with, to {end}."
            )
        end = end if until is None else until
        return self.journal.read(replay.position, end, included=replay.included), end

    def reach(self, position: int) -> None:
        self.replay.position = max(self.replay.position, position)

    def catch_up(self, until: int | None = None) -> "Live":
        pages, end = self.unread(until)
        for page in pages:
            self.replay.apply(page)
        self.reach(end)
        return self

    def snapshot(self) -> Predictor:
        """A copy for scans, which later entries don't change."""
        graph, tensors = self.release.graph, self.scorer.tensors()
        if self.replay.changes:
            graph, tensors = self.replay.frozen(), {name: x.copy() for name, x in tensors.items()}
        scorer = load_scorer(self.scorer.kind, graph, tensors, self.device)
        return replace(self.predictor, scorer=scorer, verdicts=self.replay.verdicts.copy(), _slots={})

    def sample_progress(self, relation: int) -> tuple[np.ndarray, np.ndarray, int]:
        """For the relation's latest sample: the reviewed edges' lifts, whether each is real, and the sample's size."""
        lifts, latest = self.replay.samples[relation][1], self.replay.verdicts.latest
        said = {key: latest[key].verdict for key in lifts if key in latest}
        # An edge that has since been recorded needs no verdict.
        recorded = self.replay.graph.documents(np.array(list(lifts), np.int32))
        said |= {key: CONFIRMED for key, known in zip(lifts, recorded.tolist(), strict=True) if known}
        return np.array([lifts[key] for key in said]), np.array([x == CONFIRMED for x in said.values()]), len(lifts)

    def estimates(self) -> tuple[dict[int, Estimate], list[str]]:
        """The observability of each relation whose sample is reviewed, and a note on each whose sample is not."""
        estimates, notes = {}, []
        for relation in self.replay.samples:
            lifts, real, size = self.sample_progress(relation)
            if len(real) >= REVIEWED_SHARE * size:
                held_out = max(1, self.release.calibration.relations[relation].held_out)
                estimates[relation] = estimate_observability(lifts, real, held_out)
            else:
                name = self.replay.graph.vocabulary.relations[relation]
                notes.append(f"The sample of {name} has {len(real)} of {size} verdicts, too few to estimate from.")
        return estimates, notes

    def describe(self) -> dict[str, Any]:
        """The release, and what has happened since."""
        graph, base = self.replay.graph, self.release.graph
        trained = np.bincount(base.triples[:, 1], minlength=base.relation_count)
        added = (np.array(graph.edge_counts) - trained).clip(0)
        drift = {
            "edges": float(added.sum() / trained.sum()),
            "entities": graph.size / base.size - 1,
            "relation_mix": float(np.abs(added / added.sum() - trained / trained.sum()).sum() / 2)
            if added.any()
            else 0.0,
        }
        reviews: dict[str, dict[str, float]] = {}
        for (_, relation, _), said in list(self.replay.verdicts.latest.items()):
            if said.verdict in EDGE_VERDICTS and said.probability is not None:
                totals = reviews.setdefault(
                    base.vocabulary.relations[relation], {"verdicts": 0, "stated": 0, "confirmed": 0}
                )
                for key, x in (("verdicts", 1), ("stated", said.probability), ("confirmed", said.verdict == CONFIRMED)):
                    totals[key] += x
        journal: dict[str, Any] = {"position": self.position, "entities": graph.size, "edges": sum(graph.edge_counts)}
        journal |= {"skipped": self.replay.skipped, "drift": drift, "reviews": reviews}
        return self.release.describe() | {"device": self.scorer.device or "cpu", "journal": journal}
