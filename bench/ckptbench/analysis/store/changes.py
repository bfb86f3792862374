"""The changes that `--what-if` sizes and `--cleanup` makes, as they are typed."""

from dataclasses import dataclass, replace

from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.model.reducer import Reducer
from ckptbench.support.errors import InputError
from ckptbench.support.units import parse_count, parse_seconds

_CLEANUPS = "keep:20, orphans, prune, prune:7d, retention:90d"
_MOST_TURNS = 1_000_000


@dataclass(frozen=True)
class StoreChange:
    """A store change is one or more changes, joined by `+`, that are made together."""

    typed: str
    reducer: Reducer | None = None
    at_exit: bool = False
    cleanup: CleanupPolicy = CleanupPolicy()
    drops_repeats: bool = False
    """Whether the app stops making writes that change nothing."""

    @property
    def edits_app(self) -> bool:
        return bool(self.reducer or self.at_exit or self.drops_repeats)

    def within(self, bounds: CleanupPolicy) -> "StoreChange":
        """`bounds` deletes nothing itself, and holds what all cleanups of one audit share."""
        own = self.cleanup
        policy = replace(
            bounds,
            orphans=own.orphans,
            keep=own.keep,
            prune_after=own.prune_after,
            retention=own.retention,
        )
        return replace(self, cleanup=policy)


def parse_change(text: str, option: str) -> StoreChange:
    return _parse(text, option, f"delta:K, exit, no-repeats, {_CLEANUPS}")


def parse_cleanup(text: str, option: str) -> StoreChange:
    if "," in text:
        raise InputError(f"{option}: join its parts with +, as in orphans+prune:7d")
    change = _parse(text, option, _CLEANUPS)
    if change.edits_app:
        raise InputError(
            f"{option} takes {_CLEANUPS}. `delta`, `exit` and `no-repeats` are changes to the "
            "app, which --what-if sizes"
        )
    return change


def _parse(text: str, option: str, allowed: str) -> StoreChange:
    reducer, cleanup, kinds = None, CleanupPolicy(), set()
    for part in map(str.strip, text.split("+")):
        kind, colon, amount = map(str.strip, part.lower().partition(":"))
        if kind in kinds:
            raise InputError(f"{option}: {text!r} has {kind} twice")
        kinds.add(kind)
        if kind == "delta" and colon:
            reducer = Reducer.parse(part, option)
        elif kind == "retention" and colon:
            cleanup = replace(cleanup, retention=_age(amount, f"{option} {kind}"))
        elif kind == "keep" and colon:
            cleanup = replace(cleanup, keep=parse_count(amount, f"{option} {kind}", _MOST_TURNS))
        elif kind == "prune":
            cleanup = replace(cleanup, prune_after=_age(amount, f"{option} {kind}") if colon else 0)
        elif kind == "orphans" and not colon:
            cleanup = replace(cleanup, orphans=True)
        elif kind not in ("exit", "no-repeats") or colon:
            raise InputError(f"{option}: {part!r} is not one of {allowed}; join several with +")
    return StoreChange(text.strip(), reducer, "exit" in kinds, cleanup, "no-repeats" in kinds)


def _age(text: str, what: str) -> float:
    if text.removesuffix("m").strip().replace(".", "").isdigit() and text.endswith("m"):
        number = text.removesuffix("m").strip()
        raise InputError(
            f"{what}: {text!r} may be minutes or months; write {number}min or {number}mo"
        )
    return parse_seconds(text, what)
