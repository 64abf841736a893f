"""Each kind of page in Chromium, with awkward names in its data."""

import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest

import causalstory as cs
from causalstory.cbr.evaluation import evaluate
from causalstory.study.demo import simulated_reports

pytestmark = pytest.mark.services

DRUG, EVENT = "<script>alert(1)</script>", "a -> b"
OTHERS = ["$x$", "Q" * 80, "急性腎障害", "a long name " * 7 + "at last"]
PAIR = "carvedilol", "acute kidney injury"

FAULTS = """() => {
  const all = selector => [...document.querySelectorAll(selector)];
  const ids = all("[id]").map(element => element.id);
  const size = text => parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a;
  for (const folded of all("details")) folded.open = true;
  // A case beside its neighbours is the one table that cannot be stacked.
  const frames = all("html, figure, .scroll:not(:has(.beside))");
  return [
    ...frames.filter(each => each.scrollWidth > each.clientWidth).map(each => `too wide: ${each.innerText.slice(0, 60)}`),
    ...all("svg:not(.for-page) text").filter(text => size(text) < 7).map(text => `too small: ${text.textContent}`),
    ...all("a[href^='#']").filter(link => !ids.includes(link.hash.slice(1))).map(link => `dead link: ${link.hash}`),
    ...ids.filter((id, at) => ids.indexOf(id) < at).map(id => `id used twice: ${id}`),
  ];
}"""  # noqa: E501


@cache
def patients():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((600, len(OTHERS))) < 0.4, columns=OTHERS)
    table[DRUG] = rng.random(600) < 0.1 + 0.2 * table.sum(axis=1)
    table[EVENT] = rng.random(600) < 0.05 + 0.15 * table.sum(axis=1)
    return table


@cache
def assessed_reports():
    return cs.assess(simulated_reports(), *PAIR)


def screen():
    world = cs.simulate(n_reports=4000, mechanisms=["direct", "confounded"])
    return cs.screen(world.reports, world.pairs, knowledge=world.knowledge)


def case_review():
    report = assessed_reports().cases.best_documented(1)[0].report_id
    return cs.review_report(simulated_reports(), report, *PAIR)


def predictions():
    return cs.CaseBase.build(patients(), target=EVENT).explain(patients().head(3))


def progression():
    visits = pd.DataFrame({"id": np.repeat(range(60), 5), OTHERS[1]: np.tile(range(5), 60)})
    steps = np.random.default_rng(0).poisson(0.3, (60, 5))
    visits[DRUG] = steps.cumsum(axis=1).clip(max=2).ravel()
    return cs.progression.MarkovModel("id", OTHERS[1], DRUG).fit_report(visits, folds=2)


RESULTS = {
    "assessed reports": assessed_reports,
    "assessed table": lambda: cs.assess(patients(), DRUG, EVENT),
    "screen": screen,
    "case review": case_review,
    "discovery": lambda: cs.discover(patients(), method="fci", bootstraps=2),
    "story": lambda: cs.explore(cs.KnowledgeGraph.starter(), *PAIR),
    "leads": lambda: cs.explore(cs.KnowledgeGraph.starter(), "furosemide"),
    "predictions": predictions,
    "cross-validation": lambda: evaluate(patients(), EVENT, folds=2),
    "progression": progression,
}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-background-networking", "--disable-component-update"],
        )


@pytest.fixture
def phone(browser):
    with browser.new_page(viewport={"width": 390, "height": 800}) as page:
        yield page


@pytest.mark.parametrize("kind", RESULTS)
def test_a_page_fits_a_phone_and_asks_for_nothing(kind, phone, tmp_path):
    RESULTS[kind]().save(tmp_path)
    address, requests, complaints = (tmp_path / "report.html").as_uri(), [], []
    phone.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror"):
        phone.on(event, lambda complaint: complaints.append(complaint))
    phone.goto(address)
    assert phone.evaluate(FAULTS) == []
    assert (requests, complaints) == ([address], [])
    assert phone.locator("main script").count() == 0


def test_results_leave_a_notebook_as_it_was(phone):
    host = "<h1>Mine</h1><p class='note'>Text</p><table><tr><td>1</table><svg><path/></svg>"
    styles = """elements => elements.map(element => {
      const style = getComputedStyle(element);
      return [...style].map(name => style.getPropertyValue(name));
    })"""
    found = RESULTS["discovery"]()
    shown = assessed_reports(), found, found.graph, predictions()[0]

    phone.set_content(f"<div id='host'>{host}</div>")
    before = phone.locator("#host *").evaluate_all(styles)
    outputs = "".join(result._repr_html_() for result in shown)
    phone.set_content(f"<div id='host'>{host}</div>{outputs * 2}")
    assert phone.locator("#host *").evaluate_all(styles) == before
    assert phone.locator("[id]").count() == 1
