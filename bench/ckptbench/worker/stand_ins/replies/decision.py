"""Decide a model's reply from its request, its place in the thread and the profile."""

import json
import math
from collections.abc import Iterable
from typing import Any

from ckptbench.model.profile import Choice, Distribution
from ckptbench.model.text import Text
from ckptbench.worker.stand_ins import draws
from ckptbench.worker.stand_ins.earlier_calls import sources_among
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.replies.exchange import (
    BYTES_PER_TOKEN,
    HistoryItem,
    InventedCall,
    ModelRequest,
    Reply,
)
from ckptbench.worker.stand_ins.replies.prompts import schema_in
from ckptbench.worker.stand_ins.turns import CallPlace, TurnState, call_key
from ckptbench.worker.stand_ins.values import choices
from ckptbench.worker.stand_ins.values.choices import AS_PROMPTED, MADE_UP, Slot
from ckptbench.worker.stand_ins.values.meanings import is_ending
from ckptbench.worker.stand_ins.values.schema import STEERED_REPEATS, Filler, Schema
from ckptbench.worker.stand_ins.values.strings import words_of

REPLY_BYTES = 600
_ROUNDS = 2  # Assumed rounds of calls before an answer, where there is more than one tool.
_COVERING_TURNS = 8  # Enough tools are called at once that this many turns reach them all.
_RETURNS = 3  # An agent that outer graphs come back to more often in one turn only answers.
_HANDOFFS = {"transfer", "handoff"}
_CHOICES = "Give real values under [choices] in a `--profile`."
_PROSE = "Give real replies as `NODE.reply` under [choices] in a `--profile`."


def decide(stand_ins: StandIns, request: ModelRequest, turn: TurnState | None = None) -> Reply:
    decision = Decision(stand_ins, request, turn)
    profile = stand_ins.agent_profile()
    calls = decision.calls(profile.rounds, profile.parallel_calls)
    return Reply(decision.place.key, decision.preamble() if calls else decision.answer(), calls)


class Decision:
    """A decision is the working out of one reply, part by part."""

    def __init__(
        self,
        stand_ins: StandIns,
        request: ModelRequest,
        turn: TurnState | None = None,
        payload: str = "text",
    ) -> None:
        self._stand_ins, self._tally = stand_ins, stand_ins.tally
        self._profile = stand_ins.agent_profile()
        self._request, self._payload = request, payload
        # A model that must call tools never answers, so an earlier turn ends with such a call.
        endings = self._endings() if request.must_call else []
        self._prompt, rounds = _this_turn(request.history, endings)
        subject = ",".join([*request.tools, *(request.schema or {}).get("properties", ())])
        self._turn = turn or stand_ins.turn() or TurnState(0, 0)
        self.place: CallPlace = self._turn.place(subject, self._prompt)
        # An app may show the model none of its earlier calls.
        self._done = max(rounds, self.place.repeats[-1])
        self._is_output = request.must_call and len(request.tools) == 1
        # Threads start at different points of each cycle.
        self._visit = self.place.visit + self.place.seed + self.place.sibling
        self._stream = (self.place.site, self.place.repeats[:-1])
        stand_ins.has_replied = True
        if not self._is_output:
            self._tally.add_tools(request.tools)

    def answer(self) -> str:
        return self.formed_answer() or self.prose()

    def formed_answer(self) -> str:
        """The answer in the form that the request asks for, or nothing if any text will do."""
        request = self._request
        if request.schema:
            return json.dumps(self._output(request.schema, request.schema.get("title", "")))
        node, usual = self.place.site.split("/")[-2:][0] or "model", MADE_UP
        if request.schema is not None:
            usual = AS_PROMPTED if schema_in(self._told) else json.dumps({"answer": MADE_UP})
        elif '"properties": {' in self._told and not request.tools:  # An output parser's schema.
            usual = AS_PROMPTED
        slot = Slot(f"{node}.reply", "reply", (request.system, self._prompt))
        value = choices.chosen(self._profile, slot, self._pick, self.place.ordinal, usual)
        if value == AS_PROMPTED and (schema := schema_in(self._told)):
            return json.dumps(self._output(schema, schema.get("title", node)))
        if value in (MADE_UP, AS_PROMPTED):
            return ""
        size = len(self.prose()) if MADE_UP in str(value) else 0
        return str(choices.written_out(value, Text(self._payload), self.place.key, size))

    def _pick(self, choice: Choice) -> Any:
        repeat = sum(self.place.repeats)
        if repeat >= max(STEERED_REPEATS, len(choice.values)) and not self._request.tools:
            return choice.values[0]
        return choices.at(self._visit + repeat, choice)

    @property
    def _told(self) -> str:
        return f"{self._request.system}\n{self._prompt}"

    def prose(self) -> str:
        request, place = self._request, self.place
        given = self._profile.reply_bytes
        assumed = min(REPLY_BYTES, (request.max_tokens or REPLY_BYTES) * BYTES_PER_TOKEN)
        stream = (self._stream, place.sibling, 0 if request.tools else self._done)
        text = self._text(
            self._tally.size("reply", given, assumed, place.seed, stream, place.visit)
        )
        self._stand_ins.note("reply", "a model's reply", text, _PROSE)
        return text

    def preamble(self) -> str:
        given, stream = self._profile.preamble_bytes, (self._stream, self._done)
        if self._is_output:
            return ""
        size = self._tally.size("preamble", given, 0, self.place.seed, stream, self.place.visit)
        return self._text(size)

    def calls(
        self, rounds: Distribution | None, width: Distribution | None
    ) -> tuple[InventedCall, ...]:
        tools = self._request.tools
        if self._is_output:
            ((name, schema),) = tools.items()
            self._note_invented(name)
            return (InventedCall(name, self._output(schema, name)),)
        picks = self._working_calls(rounds, width)
        handoffs = [pick for pick in picks if _HANDOFFS.intersection(words_of(pick[0]))]
        calls = tuple(self._call(n, *pick) for n, pick in enumerate(handoffs[:1] or picks))
        for call in calls:
            self._turn.earlier_calls().add(*call)
        return calls

    def _working_calls(
        self, rounds: Distribution | None, width: Distribution | None
    ) -> list[tuple[str, int]]:
        """Each tool to call, with how many calls of it came before."""
        request, visit, done = self._request, self.place.visit, self._done
        endings = self._endings()
        weights = self._weights([name for name in request.tools if name not in endings])
        names = list(weights)
        uniform = rounds is None and len(set(weights.values())) == 1
        rounds = rounds or Distribution.fixed(min(_ROUNDS, len(names)))
        seed, stream = self.place.seed, (self._stream, self.place.sibling)
        budget = draws.size(rounds, seed, ("rounds", stream), visit) if names else 0
        if done > budget + max(_RETURNS, len(request.tools)):
            return []  # The app has accepted no call as an ending, so only an answer is left.
        if done >= budget or sum(self.place.repeats[:-1]) > _RETURNS:
            if request.must_call and (last := endings or names or list(request.tools)):
                return [(last[(self._visit + done) % len(last)], visit)]
            # Where the model may also just answer, it does so on every second visit.
            lap, answers = divmod(visit, 2)
            endings = [name for name in endings if self._stand_ins.tool_profile(name).weight != 0]
            ends = endings and done == budget and not answers
            return [(endings[lap % len(endings)], lap)] if ends else []
        width = width or Distribution.fixed(math.ceil(len(names) / (_ROUNDS * _COVERING_TURNS)))
        width = width if request.parallel else Distribution.fixed(1)
        round_number = draws.total(rounds, seed, ("rounds", stream), visit) + done
        first = draws.total(width, seed, ("width", stream), round_number)
        count = max(1, draws.size(width, seed, ("width", stream), round_number))
        if uniform:
            # First calls alone reach every tool, since a router never makes a second.
            start = self._visit * count + done * math.ceil(len(names) / _ROUNDS)
            return [(names[(start + n) % len(names)], first + n) for n in range(count)]
        first += draws.number(seed, stream) % 1000
        picks = (draws.pick(list(weights.values()), first + n) for n in range(count))
        return [(names[option], earlier) for option, earlier in picks]

    def _weights(self, names: list[str]) -> dict[str, float]:
        """A profile that gives the whole mix, with its rounds, leaves out what is never called."""
        offered = map(self._stand_ins.tool_profile, self._request.tools)
        whole = self._profile.rounds and any(tool.weight for tool in offered)
        given = {name: self._stand_ins.tool_profile(name).weight for name in names}
        default = 0.0 if whole else 1.0
        weights = {name: default if weight is None else weight for name, weight in given.items()}
        return {name: weight for name, weight in weights.items() if weight}

    def _endings(self) -> list[str]:
        """The tools that end the loop, such as `Done`, or an agent's response format."""
        tools, held = self._request.tools, self._stand_ins.tools.held
        if self._request.must_call and not held.isdisjoint(tools):
            unheld = [name for name in tools if name not in held]
            return [name for name in tools if is_ending(name)] or unheld
        learnt = not self._request.must_call
        return [
            n
            for n in tools
            if is_ending(n) and not (learnt and self._stand_ins.tool_profile(n).weight)
        ]

    def _call(self, number: int, name: str, earlier: int) -> InventedCall:
        sources = sources_among(self._request.tools, self._profile)
        changes = self._stand_ins.tools.writes_state
        name, referred = self._turn.earlier_calls().settle(name, sources, changes)
        given = self._stand_ins.tool_profile(name).argument_bytes
        size = draws.size(given, self.place.seed, name, earlier) if given else None
        # A tool that is called on every nth visit must still meet all of its own choices.
        position = draws.number(self.place.seed, name, earlier, self.place.sibling)
        if len(self._request.tools) <= _ROUNDS:
            position = self._visit + number
        filler = self._filler(self._request.tools[name], name, position, number, referred)
        arguments = filler.value(size) if self._request.tools[name] else {}
        self._tally.add_bytes(f"arguments:{name}", len(json.dumps(arguments)), given is not None)
        if name not in self._stand_ins.tools.held:
            self._tally.add_request(name)
        self._note_invented(name)
        self._stand_ins.note("reply", f"the arguments of `{name}`", arguments, _CHOICES)
        self._turn.ordinals[call_key(name, arguments)] = earlier
        return InventedCall(name, arguments)

    def _note_invented(self, name: str) -> None:
        parameters = self._request.tools[name].get("properties") or ()
        self._stand_ins.tools.invented[name] = set(parameters)

    def _output(self, schema: Schema, title: str) -> Any:
        given = self._stand_ins.tool_profile(title).argument_bytes
        size = draws.size(given, self.place.seed, self._stream, self.place.visit) if given else None
        position = self._visit + sum(self.place.repeats)
        value = self._filler(schema, title, position).value(size) if schema else {}
        self._tally.add_bytes(
            f"output:{title or 'JSON'}", len(json.dumps(value)), given is not None
        )
        what = f"a model's output for `{title}`" if title else "a model's output"
        self._stand_ins.note("reply", what, value, _CHOICES)
        return value

    def _filler(
        self,
        schema: Schema,
        title: str,
        position: int,
        call: int | None = None,
        referred: dict[str, str] | None = None,
    ) -> Filler:
        """For a tool call, given its number in the reply, or else for structured output."""
        key, repeat = f"{self.place.key} {call or 0}", sum(self.place.repeats)
        return Filler(
            schema,
            key,
            self._profile,
            position,
            title=title,
            repeat=repeat,
            is_output=call is None,
            payload=self._payload,
            prompt=self._told,
            referred=referred,
        )

    def _text(self, size: int) -> str:
        return Text(self._payload)(self.place.key, size)


def _this_turn(history: Iterable[HistoryItem], endings: list[str]) -> tuple[str, int]:
    """The user's last words, and the rounds of tool calls since those or since an answer."""
    rounds, answered, previous = 0, False, ""
    for role, text, tools in history:
        if role == "user":
            return text, rounds
        answered = answered or role == "answer" or any(name in endings for name in tools)
        if role == "calls" and previous != "calls" and not answered:
            rounds += 1
        previous = role
    return "", rounds
