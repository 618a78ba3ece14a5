"""`itemsets exposure`: how many items a provider with some background knowledge would re-identify."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbaudit import thresholds
from dbaudit.calls.keywords import MOVED_SOURCE
from dbaudit.calls.public import public
from dbaudit.choices import Engine, Scheme
from dbaudit.errors import InputError
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.itemsets import baskets, snapshots
from dbaudit.itemsets.kernels import guessing, sets
from dbaudit.itemsets.plans import ItemsetPlan
from dbaudit.ledger import store
from dbaudit.report.summary import Summary
from dbaudit.runtime.arrays import Floats, Ints

WARNINGS = {
    "padded": "Padded masking does not protect against a provider who knows which items are bought together.",
    "one-to-n": "One-to-n masking does not protect against a provider who knows how often items are bought.",
    "one-to-one": "One-to-one masking does not protect against a provider who knows how often items are bought.",
}

TOP, ATTACKED = 20, 100  # the commonest items that are reported on, and that are attacked
_SPARE_TOKENS = 60


class Exposure(Summary):
    """What each attack re-identified."""

    job: str | None
    scheme: Scheme
    known: float
    noise: float
    top_items: int  # how many of the 20 commonest items the provider knows
    attacked_items: int
    ranking: list[str]  # those items, commonest first
    attacks: list[dict[str, Any]]
    warning: str


class _View(NamedTuple):
    """The commonest tokens as a provider sees them."""

    tokens: Ints
    supports: Floats
    pairs: Floats

    def only(self, picks: Ints) -> "_View":
        return _View(self.tokens[picks], self.supports[picks], self.pairs[np.ix_(picks, picks)])


def _pair_counts(count: Callable[[sets.Sets], Ints], images: list[list[int]]) -> Floats:
    """How many baskets hold each two sets of codes; the diagonal has each alone."""
    left, right = np.triu_indices(len(images))
    joined = [list({*images[i], *images[j]}) for i, j in zip(left, right, strict=True)]
    pairs = np.zeros((len(images), len(images)))
    pairs[left, right] = pairs[right, left] = count(sets.of_lists(joined))
    return pairs


def _seen(sent: baskets.Counted, rng: np.random.Generator) -> _View:
    codes = np.lexsort((rng.random(len(sent.names)), -sent.supports))[: ATTACKED + _SPARE_TOKENS]
    pairs = _pair_counts(sent.count, [[code] for code in codes])
    return _View(sent.names.to_numpy()[codes], pairs.diagonal().copy(), pairs)


def _without_implied(view: _View, shared: int) -> _View:
    """Drop the `shared` tokens that most others imply, as an item's own token implies its shared one."""
    implied = (view.pairs >= 0.9 * view.supports[:, None]) & (view.supports > view.supports[:, None])
    dropped = np.argsort(-implied.sum(axis=0), kind="stable")[:shared]
    # Where an own token stands without its shared one it was added as noise, so those baskets are discounted.
    counts = np.where(implied[:, dropped], view.pairs[:, dropped], 0).max(axis=1, initial=0)
    view = view._replace(supports=np.where(counts > 0, counts, view.supports))
    order = np.argsort(-view.supports, kind="stable")
    return view.only(order[~np.isin(order, dropped)])


def _by_frequency(view: _View, counts: Floats, known: float, padded: bool) -> Ints:
    """By rank, if no item is unknown or padding has moved the supports; else by the nearest supports."""
    if known < 1 and not padded:
        return guessing.by_frequency(counts, view.supports)
    ranks = np.arange(len(counts))
    return np.minimum((ranks / known).astype(np.int64), len(view.supports) - len(counts) + ranks)


def _genetic(view: _View, start: Ints, counts: Floats, pairs: Floats, fakes: int, rng: np.random.Generator) -> Ints:
    # Padding only raises supports, to about the level of the token of the same rank, and evenly over the fake baskets.
    level = (view.supports[start] if fakes else counts)[:, None]
    padding = np.maximum(view.supports - counts[:, None], 0) * (fakes**-0.5 if fakes else 0)
    single = ((view.supports - level) / (view.supports + level)) ** 2
    return guessing.by_evolution(start, single, pairs, view.pairs, padding, rng)


@public("itemsets exposure", source=MOVED_SOURCE)
def exposure(
    job: str,
    *,
    known: float = 1.0,
    noise: float = 0.1,
    seed: int = 0,
    source: Source = None,
    con: Connection | None = None,
    db: PathLike | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    master: str | None = None,
    config: PathLike | None = None,
) -> Exposure:
    """Attack a job as a provider who knows a share `known` of the frequent items and pairs, each with a support
    that is off by up to `noise`. The figures are floors: a better attack may do more."""
    with store.opened(con, db) as ledger:
        planned = ledger.job(job)
        if planned.task != "itemsets":
            raise InputError(f"{job!r} is an outlier job, whose values leave unmasked")
        tables = ledger.tables(planned)
    sent = snapshots.restore(planned.typed(ItemsetPlan), tables, source, con)
    return measure(job, sent.job.plan, sent.items, sent.counted(), known, noise, seed)


def measure(
    job: str | None,
    plan: ItemsetPlan,
    item_map: pa.Table,
    counted: tuple[baskets.Counted, baskets.Counted],
    known: float = 1.0,
    noise: float = 0.1,
    seed: int = 0,
) -> Exposure:
    """`counted` has all the baskets that were sent, and the fake ones among them."""
    thresholds.fraction(known, "--known", allow_one=True)
    thresholds.fraction(noise, "--noise", allow_zero=True)
    rng = np.random.default_rng(seed)
    if not plan.items:
        raise InputError(f"no item of job {job!r} is frequent, so none leaves")

    sent, fake = counted
    names, own, truth = _commonest(item_map, sent.names, lambda asked: sent.count(asked) - fake.count(asked))
    heard = np.triu(truth * rng.uniform(1 - noise, 1 + noise, truth.shape) * (rng.random(truth.shape) < known))
    heard = np.where(truth >= plan.min_count, heard + np.triu(heard, 1).T, 0)
    targets = np.argsort(-heard.diagonal(), kind="stable")[: np.count_nonzero(heard.diagonal())]
    counts, pairs = heard.diagonal()[targets], heard[np.ix_(targets, targets)] * (1 - np.eye(len(targets)))

    view = _seen(sent, rng)
    fakes, guesses = fake.size, {}
    if len(targets):
        start = _by_frequency(view, counts, known, fakes > 0)
        guesses["frequency matching", "items"] = view.tokens[start]
        view = _without_implied(view, min(plan.mask.shared, len(view.tokens) - len(targets)))
        start = _by_frequency(view, counts, known, fakes > 0)
        guesses["implied tokens removed", "items"] = view.tokens[start]
        guesses["genetic search", "items and pairs"] = view.tokens[_genetic(view, start, counts, pairs, fakes, rng)]
    attacks, top = [], targets < TOP
    for (attack, knows), guess in guesses.items():
        right = guess == own[targets]
        shares = {"top": float(right[top].mean()) if top.any() else None, "attacked": float(right.mean())}
        attacks.append(
            {"attack": attack, "knows": knows, **shares, "items": [names[at] for at in sorted(targets[right])]}
        )
    facts = Exposure(job=job, scheme=plan.mask.scheme, known=known, noise=noise, top_items=int(top.sum()))
    facts.update(ranking=[names[at] for at in sorted(targets)], attacked_items=len(targets), attacks=attacks)
    return Exposure(facts, warning=WARNINGS[plan.mask.scheme])


def _commonest(
    item_map: pa.Table, tokens: pa.Array, count: Callable[[sets.Sets], Ints]
) -> tuple[list[str], Ints, Floats]:
    """The commonest items: their names, their own tokens, and their pair counts in the real baskets."""
    code_of = {token: code for code, token in enumerate(tokens.to_pylist())}
    images: dict[str, list[int]] = {}
    for row in item_map.sort_by("kind").to_pylist():  # own before shared
        if row["item"] is not None:
            images.setdefault(row["item"], []).append(code_of[row["token"]])
    whole = sets.of_lists(list(images.values()))
    order = np.argsort(-count(whole), kind="stable")[:ATTACKED]
    names = np.array(list(images), object)[order].tolist()
    own = tokens.to_numpy()[[images[name][0] for name in names]]
    return names, own, _pair_counts(count, [images[name] for name in names])
