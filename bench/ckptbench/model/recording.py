"""A recording: some real turns of an app, with each answer that came from outside it."""

from dataclasses import dataclass, field

from ckptbench.model.finding import Finding
from ckptbench.model.profile import Choice

MAX_BYTES = 200_000_000
"""Every worker holds the whole of a recording."""
MAX_TURNS = 1000


@dataclass(frozen=True)
class Call:
    """A call is one question to the outside, and its answer. Of the question it holds digests."""

    kind: str
    """`model` or `http` for a request, `mcp`, or `tool`."""
    name: str
    """For a reader. No replay goes by it."""
    node: str = ""
    """With the nodes above it. Empty as the app is imported or built."""
    form: str = ""
    """What kind of answer it wants. An answer is replayed only for a call of the same form."""
    lane: str = ""
    """Which of several parallel tasks made it."""
    marks: tuple[str, ...] = ()
    """Short digests of its parts, which tell it from others of the same node and form."""
    within: int = 0
    """The number of the tool call that it was made in, if any."""
    number: int = 0
    """That of a tool call in its turn, from 1."""
    tokens: int = 0
    """An estimate of what a model was sent."""
    status: int = 0
    headers: tuple[tuple[str, str], ...] = ()
    """Those of the response."""
    failure: str = ""
    """`timeout`, `connection` or `error`, where `content` is the message of an exception."""
    is_base64: bool = False
    content: str | None = field(default=None, repr=False)
    """None for a tool that can only be run, such as one that runs a graph."""

    @property
    def is_setup(self) -> bool:
        """Whether it builds the app or opens an MCP session, and so is alike in every turn."""
        opens = self.form == "initialize" or self.form.endswith("/list")
        return opens if self.kind == "mcp" else self.kind == "http" and not self.node


@dataclass(frozen=True)
class Stored:
    """What one turn stored, on the in-memory saver with the app's own reducers."""

    written_bytes: int = 0
    """All that its nodes wrote to the state, in subgraphs too."""
    state_bytes: int = 0
    """The thread's state at its end."""
    logical_bytes: int = 0
    steps: int = 0
    """Supersteps of the root graph."""


@dataclass(frozen=True)
class RecordedTurn:
    """A recorded turn is an input, the answers to its pauses, and the calls that it led to."""

    thread: int = 0
    stored: Stored = Stored()
    input: str | None = field(default=None, repr=False)
    """As JSON. None where the turn goes on from a pause."""
    resumes: tuple[str, ...] = field(default=(), repr=False)
    """For each pause, a JSON list of the answers to its interrupts."""
    ends_paused: bool = False
    """Whether the graph then waited for the user's next message."""
    code_words: tuple[str, ...] = field(default=(), repr=False)
    """Those of its words that the app's code names, and so may route by."""
    calls: tuple[Call, ...] = field(default=(), repr=False)

    @property
    def contents(self) -> list[str]:
        """All that it holds as text."""
        answers = (call.content for call in self.calls if not call.is_base64)
        return [text for text in (self.input, *self.resumes, *answers) if text]


@dataclass(frozen=True)
class RecordedApp:
    """A recorded app is what tells the app of a recording from others."""

    name: str
    api: str
    nodes: tuple[str, ...]
    choices: tuple[Choice, ...] = ()
    """What a search found for the inputs that nobody gave, such as a key of the config."""


@dataclass(frozen=True)
class RecordingFacts:
    """Recording facts are all that a results folder keeps of a recording. None is content."""

    digest: str
    threads: int
    turns: tuple[Stored, ...]


@dataclass(frozen=True)
class Recording:
    """A recording is known by its digest. Its last two fields are what a rehearsal found."""

    digest: str
    app: RecordedApp = field(compare=False)
    loading: RecordedTurn = field(compare=False, repr=False)
    """The calls that came before the first turn."""
    turns: tuple[RecordedTurn, ...] = field(compare=False, repr=False)
    """Thread by thread."""
    unreworded: frozenset[int] = frozenset()
    """The turns that are repeated word for word, as the app acts otherwise if they are not."""
    mismatches: tuple[Finding, ...] = ()

    @property
    def threads(self) -> list[range]:
        """The turns of each."""
        numbers = [turn.thread for turn in self.turns]
        starts = [numbers.index(number) for number in dict.fromkeys(numbers)]
        return list(map(range, starts, [*starts[1:], len(numbers)]))

    @property
    def facts(self) -> RecordingFacts:
        stored = tuple(turn.stored for turn in self.turns)
        return RecordingFacts(self.digest, len(self.threads), stored)


@dataclass(frozen=True)
class InputLine:
    """An input line is one line of `--inputs`: a user's message as text, or else parsed JSON."""

    number: int
    value: object = field(repr=False)


@dataclass(frozen=True)
class Rehearsed:
    """What the recorded turns did when they were replayed, each in its own thread."""

    stored: list[Stored]
    """As far as they came."""
    nodes: tuple[str, ...]
    calls_used: int
    error: str = ""
