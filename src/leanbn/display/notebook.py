"""HTML for Jupyter, without scripts, so that it also shows in a saved or shared notebook."""

from __future__ import annotations

from typing import Any

from markupsafe import Markup

from leanbn.display.details import model_html
from leanbn.display.graph import network_svg
from leanbn.display.model_views import names_of
from leanbn.display.rendering import asset, render
from leanbn.display.summary import summarise, title_of
from leanbn.models.protocol import LocalModel
from leanbn.network import Network
from leanbn.posterior import Distribution, Posterior

MOST_DRAWN_NODES, MOST_VARIABLES = 2000, 60


def to_html(thing: Any) -> str:
    """A network, model or posterior; any other result shows its repr and its pandas table."""
    if isinstance(thing, Network):
        graph = network_svg(thing) if len(thing) <= MOST_DRAWN_NODES else None
        return _output("network", title=title_of(thing), summary=summarise(thing), graph=graph)
    if isinstance(thing, LocalModel):
        return _output("model", model=thing, view=model_html(thing, names_of(thing)))
    if isinstance(thing, Distribution):
        return _posterior({thing.variable: thing}, {})
    if isinstance(thing, Posterior):
        return _posterior(thing, thing.evidence)
    table = thing.to_pandas()
    frame = table.to_frame() if table.ndim == 1 else table
    return _output("table", text=repr(thing), table=Markup(frame.to_html(max_rows=60, border=0)))


def _posterior(posterior: Any, evidence: Any, errors: Posterior | None = None) -> str:
    values = {"evidence": evidence, "errors": errors, "most": MOST_VARIABLES}
    return _output("posterior", posterior=posterior, **values)


def _output(kind: str, **values: object) -> str:
    return str(render("notebook.html", kind=kind, style=asset("parts.css"), **values))
