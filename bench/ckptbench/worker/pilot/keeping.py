"""Turn the trials that reached something new into a profile's choices."""

from typing import Any

from ckptbench.model.profile import Choice
from ckptbench.worker.app.resuming import is_refusal, weights_of
from ckptbench.worker.pilot.trials import ORDINALS, Player, Trial
from ckptbench.worker.stand_ins.values.choices import AS_PROMPTED, MADE_UP, Slot, decoded

GIVEN = ("input", "config", "context")
"""What an app's caller gives. A choice for a key of one of these makes it present."""
_EMPTY = {"integer": 0, "number": 0, "boolean": False, "string": "", "array": "[]", "any": "{}"}


class Kept:
    """The kept values are, for each field, those that some trial has shown to be of use."""

    def __init__(self, player: Player) -> None:
        self._player = player
        self._shown: dict[str, list[tuple[Any, Trial]]] = {}
        self._kinds: dict[str, str] = {}
        self._emptied: dict[str, Any] = {}

    def add(self, trial: Trial, slot: Slot, turn: Trial, alone: bool) -> Trial:
        """Beside what the thread's turn had, unless `alone`. Gives the trial as it is kept."""
        trial = self._simplest(trial, slot)
        for name, value in trial.held.items():
            shown = self._shown.setdefault(name, [])
            for met in (met for met in trial.slots.values() if _names(name, met.slot)):
                self._kinds[name] = met.slot.kind
            usual = [met.value for met in turn.slots.values() if _names(name, met.slot)][-1:]
            if alone and name.startswith(slot.field):
                usual = []
            elif self._kinds.get(name) == "answer" and usual == [MADE_UP] and is_refusal(value):
                # The opposite of a refusal is as short, and not a sentence.
                opposite = True if value is False else "yes"
                usual = [self._same(turn, [{name: opposite}]).held.get(name, MADE_UP)]
            shown[:0] = [(value, trial), *((each, turn) for each in usual)]
        return trial

    def note_updates(self, turn: Trial) -> None:
        """A counter that the graph updates starts at 0, and a list that it adds to starts empty."""
        for field, kind in turn.slots:
            if field in turn.updated and kind in _EMPTY:
                self._emptied.setdefault(field, _EMPTY[kind])

    def choices(self) -> list[Choice]:
        values = {name: _needed(shown) for name, shown in self._shown.items()}
        for name, empty in self._emptied.items():
            if values.get(name, [MADE_UP]) == [MADE_UP]:
                values[name] = [empty]
        found = []
        for name, each in values.items():
            kind, own = self._kinds.get(name), self._player.given.choice("reply")
            if kind == "reply" and own and any(map(_is_word, each)):
                found.append(Choice(name, own.values, own.weights))
            elif each != [MADE_UP] or name.partition(".")[0] in GIVEN:
                weights = weights_of(each) if kind == "answer" else [1.0] * len(each)
                found.append(Choice(name, tuple(each), tuple(weights)))
        return found

    def is_callers(self, choice: Choice) -> bool:
        return is_callers(choice.field, self._kinds.get(choice.field))

    def _simplest(self, trial: Trial, slot: Slot) -> Trial:
        """With no value that it can do without, and no reply that is shorter than it must be."""
        name, value = slot.field, trial.held[slot.field]
        for spare in [each for each in trial.held if each != name]:
            other = self._player.play(trial.start, _without(trial, spare))
            if other.reached >= trial.reached and other.troubles <= trial.troubles:
                trial = other
        if name in trial.repeated:
            names = [f"{name}{n + 1}" for n in range(ORDINALS)]
            trial = self._same(trial, [_without(trial, name) | {each: value} for each in names])
            name = next((each for each in names if each in trial.held), name)
        if slot.kind == "reply" and _is_word(value) and MADE_UP not in value:
            longer = (f"{value} {MADE_UP}", f"{MADE_UP} {value}")
            trial = self._same(trial, [trial.held | {name: each} for each in longer])
        return trial

    def _same(self, trial: Trial, others: list[dict[str, Any]]) -> Trial:
        """The first of the others with which the app does just the same, or else the trial."""
        played = (self._player.play(trial.start, held) for held in others)
        return next((each for each in played if each.trace.covered == trial.trace.covered), trial)


def is_callers(field: str, kind: str | None) -> bool:
    """Whether it is still made up where models and tools are real."""
    return field.partition(".")[0] in GIVEN or kind == "answer"


def _names(name: str, slot: Slot) -> bool:
    return slot.field in (name, name[:-1] if name[-1].isdigit() else name)


def _without(trial: Trial, name: str) -> dict[str, Any]:
    return {each: value for each, value in trial.held.items() if each != name}


def _is_word(value: Any) -> bool:
    return isinstance(decoded(value), str) and value not in (MADE_UP, AS_PROMPTED)


def _needed(shown: list[tuple[Any, Trial]]) -> list[Any]:
    """The values whose trials did something that no sounder one did. The first ends a loop."""

    def is_bettered(trial: Trial) -> bool:
        return any(each.passes(t) for t in trial.troubles - {None} for _, each in shown)

    def rank(trial: Trial) -> tuple[bool, bool, bool, int, int]:
        """A trial that gets further, as into a sub-agent, may well meet more troubles there."""
        passes = max(trial.nodes.values(), default=0)
        return trial.failed, trial.is_endless, is_bettered(trial), len(trial.troubles), passes

    values: dict[str, Any] = {}
    done: set[object] = set()
    for value, trial in sorted(shown, key=lambda pair: rank(pair[1])):
        did: set[object] = {("node", node) for node in trial.nodes}
        # A fault of the app's stays in view, unless some other value comes through it.
        is_unmended = trial.failed and not any(each.passes(trial.cause) for _, each in shown)
        if not (trial.failed or is_bettered(trial)):
            did |= trial.reached | trial.trace.covered.keys()
        if is_unmended or not did <= done or not values:
            values[repr(value)] = value
        done |= did | trial.trace.covered.keys()
    return list(values.values())
