"""Stand in for the searches, retrievers and loaders that a node calls itself, and not as tools.

Only these, since a node reads the result, whose form must therefore be known.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from langchain_core.documents import Document

from ckptbench.model.text import Text
from ckptbench.worker import sandbox
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.messages import seeded_id
from ckptbench.worker.stand_ins.providers import wire
from ckptbench.worker.stand_ins.providers.library_methods import guard, if_refused
from ckptbench.worker.stand_ins.tools.results import draw, stood_in
from ckptbench.worker.stand_ins.values.schema import Filler

Page = dict[str, str]
_PAGES = 4  # Where a call does not say how many it wants. It is LangChain's default.
_COUNT_ARGUMENTS = ("max_results", "num_results", "k")
_SCORE = 0.8  # High enough to pass the usual thresholds of relevance.
_DIMENSIONS = 1024  # Those of Titan, Cohere, Voyage and Mistral.
_REMEDY = "For a real one, use `ckptbench record` or pass --allow-network."
_FIELDS = {name: {"type": "string"} for name in ("url", "title", "content")}


def _documents(pages: list[Page]) -> list[Document]:
    return [
        Document(p["content"], metadata={"source": p["url"], "title": p["title"]}) for p in pages
    ]


def _scored(pages: list[Page]) -> list[tuple[Document, float]]:
    return [(document, _SCORE) for document in _documents(pages)]


def _tavily(pages: list[Page]) -> dict[str, Any]:
    results = [page | {"raw_content": page["content"], "score": _SCORE} for page in pages]
    return {"query": pages[0]["title"], "answer": None, "images": [], "results": results}


def _keyed(url: str, content: str) -> Callable[[list[Page]], list[Page]]:
    return lambda pages: [
        {"title": p["title"], url: p["url"], content: p["content"]} for p in pages
    ]


_EMBEDDINGS = ("langchain_core.embeddings.embeddings", "Embeddings")
_VECTOR_STORE = ("langchain_core.vectorstores.base", "VectorStore")
_SEARX = ("langchain_community.utilities.searx_search", "SearxSearchWrapper")
# A module, a class, a pattern for its methods, and the form in which they give pages.
_LOOKUPS: tuple[tuple[str, str, str, Callable[[list[Page]], Any]], ...] = (
    ("langchain_core.document_loaders.base", "BaseLoader", "a?load", _documents),
    (*_VECTOR_STORE, "a?(similarity|max_marginal_relevance)_search(_by_vector)?", _documents),
    (*_VECTOR_STORE, "a?similarity_search_with_(score|relevance_scores)", _scored),
    ("tavily", "TavilyClient", "search|extract|crawl", _tavily),
    ("tavily", "AsyncTavilyClient", "search|extract|crawl", _tavily),
    ("ddgs.ddgs", "DDGS", "text", _keyed("href", "body")),
    ("duckduckgo_search", "DDGS", "text", _keyed("href", "body")),
    (*_SEARX, "a?results", _keyed("link", "snippet")),
)


def intercept(stand_ins: StandIns) -> None:
    def without_server(name: str) -> type:
        return _without_server(stand_ins, name)

    def disconnect(store: Any, *_: Any, **__: Any) -> None:
        store.__class__ = without_server(store.__class__.__name__)

    for module, name, methods, form in _LOOKUPS:
        guard(module, name, methods, if_refused(_search(stand_ins, form)))
    retrieved = functools.partial(_retrieved, stand_ins)
    guard("langchain_core.retrievers", "BaseRetriever", "a?invoke", retrieved)
    guard(*_EMBEDDINGS, "a?embed_query", if_refused(_vector))
    guard(*_EMBEDDINGS, "a?embed_documents", if_refused(_vectors))
    guard(*_VECTOR_STORE, "a?add_(texts|documents)", if_refused(_ids))
    guard(*_VECTOR_STORE, "__init__", if_refused(disconnect))
    made = if_refused(lambda kind, *_, **__: without_server(kind.__name__)())
    guard(*_VECTOR_STORE, r"a?from_\w+", made)


def page(stand_ins: StandIns, url: str) -> wire.Body | None:
    """What a node finds at an address that a stand-in made up."""
    if not url.startswith("https://example.com/") or not sandbox.is_unwatched():
        return None
    stand_ins.tally.add_call("web_page")
    text = Text()(*draw(stand_ins, "web_page", None, url))
    stood_in(stand_ins, "web_page", "is at a made-up address", text, _REMEDY)
    return wire.Body("text/html", f"<html><body><p>{text}</p></body></html>".encode())


def _search(
    stand_ins: StandIns, form: Callable[[list[Page]], Any], reason: str = "was refused the network"
) -> Callable[..., Any]:
    """A method that finds seeded pages, and gives them in this form."""

    def search(owner: Any, /, *args: Any, **options: Any) -> Any:
        name, given = type(owner).__name__, getattr(owner, "search_kwargs", {}) | options
        count = next(filter(None, map(given.get, _COUNT_ARGUMENTS)), _PAGES)
        query = next((value for value in (*args, *options.values()) if isinstance(value, str)), "")
        stand_ins.tally.add_call(name)
        key, size = draw(stand_ins, name, None, query)
        schema = {"items": {"properties": _FIELDS}, "minItems": count}
        pages = Filler(schema, key, stand_ins.profile, 0).value(size)
        return form(stood_in(stand_ins, name, reason, pages, _REMEDY))

    return search


def _vector(_: Any, text: str, **__: Any) -> list[float]:
    return wire.vector(text, _DIMENSIONS)


def _vectors(owner: Any, texts: list[str], **_: Any) -> list[list[float]]:
    return [_vector(owner, text) for text in texts]


def _retrieved(
    stand_ins: StandIns, attempt: sandbox.WatchedCall, retriever: Any, /, *args: Any, **options: Any
) -> Any:
    if attempt.refused:
        return _search(stand_ins, _documents)(retriever, *args, **options)
    # Seeded vectors are near no other, so nothing passes a threshold of similarity.
    if "score_threshold" in getattr(retriever, "search_kwargs", {}) and not attempt.result:
        reason = "found nothing near a made-up vector"
        return _search(stand_ins, _documents, reason)(retriever, *args, **options)
    return attempt.result


def _ids(_: Any, *args: Any, **options: Any) -> list[str]:
    """Those of the texts or documents that a vector store was asked to add."""
    items = args[0] if args else options.get("texts") or options.get("documents") or ()
    return options.get("ids") or [seeded_id(item) for item in items]


@functools.cache
def _without_server(stand_ins: StandIns, name: str) -> type:
    """A class of vector stores, for one that could not connect as it was made."""
    searches = {
        "similarity_search": _documents,
        "max_marginal_relevance_search": _documents,
        "similarity_search_with_score": _scored,
        "_similarity_search_with_relevance_scores": _scored,
    }
    members: dict[str, Any] = {
        method: _search(stand_ins, form) for method, form in searches.items()
    }
    members |= {"add_texts": _ids, "from_texts": None, "delete": lambda *_, **__: True}
    base = getattr(importlib.import_module(_VECTOR_STORE[0]), _VECTOR_STORE[1])
    return type(name, (base,), members)
