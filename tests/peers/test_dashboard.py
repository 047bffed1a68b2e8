"""Chromium clicks through `warrant serve`. Any error in the page, or a request to another origin, fails a test."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path

import pytest
from browser import chromium, fill, serving, write_manifest
from dashboard_runs import (
    COUNTING,
    MARKUP,
    SOONER,
    TANGLED,
    count,
    make_real_runs,
    make_sno_runs,
    write_rows,
    write_thinker_manifests,
)
from playwright.sync_api import Browser, Locator, Page, expect
from process import warrant

expect.set_options(timeout=30_000)

Visit = Callable[..., Page]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def lab(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def runs(lab: Path) -> dict[str, dict]:
    return make_real_runs(lab)


@pytest.fixture(scope="module")
def sno_lab(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("snos")


@pytest.fixture(scope="module")
def sno_runs(sno_lab: Path) -> dict[str, dict]:
    return make_sno_runs(sno_lab)


@pytest.fixture
def visit(browser: Browser) -> Iterator[Visit]:
    """Serves a workspace, and opens a route of it."""
    faults = []
    with ExitStack() as stack:

        def visit(folder: Path, route: str = "", **options: str) -> Page:
            address = stack.enter_context(serving(folder))
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.on("console", lambda line: line.type in ("error", "warning") and faults.append(line.text))
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
            page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
            page.goto(f"{address}#/{route}")
            return page

        yield visit
    assert faults == []


def card(page: Page, title: str) -> Locator:
    return page.get_by_role("region", name=title, exact=True)


def lines(within: Page | Locator) -> Locator:
    return within.locator("tbody > tr[data-key]:not(.detail)")


def column(within: Page | Locator, position: int) -> Locator:
    return lines(within).locator(f"> td:nth-child({position})")


def follow(within: Page | Locator, name: str) -> None:
    within.get_by_role("link", name=name, exact=True).click()


def press(within: Page | Locator, name: str) -> None:
    within.get_by_role("button", name=name, exact=True).click()


def opened(row: Locator) -> Locator:
    press(row, "Details")
    return row.locator("+ .detail")


def chart(page: Page, label: str, points: int | None = None) -> list[list[dict]]:
    """The points of each series that Chart.js holds, once the first has this many."""
    canvas = page.get_by_role("img", name=label, exact=True).element_handle()
    has_them = "([canvas, n]) => n === null || Chart.getChart(canvas).data.datasets[0].data.length === n"
    page.wait_for_function(has_them, arg=[canvas, points])
    return canvas.evaluate("canvas => Chart.getChart(canvas).data.datasets.map(each => each.source)")


def values(page: Page, label: str, points: int | None = None) -> list[float]:
    return [point["y"] for point in chart(page, label, points)[0]]


def rows_of(folder: Path, run: dict, name: str = "rows.jsonl") -> list[dict]:
    return [json.loads(line) for line in (folder / run["manifest"]).with_name(name).read_text().splitlines()]


def assert_markup_is_text(within: Locator) -> None:
    expect(within).to_contain_text(MARKUP)
    expect(within.page.locator("main img, main b")).to_have_count(0)


def expect_drawn(drawn: Locator, descriptions: list[str]) -> None:
    expect(drawn).to_have_count(len(descriptions))
    assert sorted(each.get_attribute("aria-label") for each in drawn.all()) == sorted(descriptions)


def assert_legible(diagram: Locator) -> None:
    """No box or label covers another, and no text leaves its box."""
    bounds = "all => all.map(each => each.getBoundingClientRect().toJSON())"
    for a, b in combinations(diagram.locator("rect").evaluate_all(bounds), 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
    for box in diagram.locator(".box").all():
        frame, *texts = box.locator("rect, text").evaluate_all(bounds)
        assert all(text["right"] <= frame["right"] and text["bottom"] <= frame["bottom"] for text in texts)


def write_run(folder: Path, rows: list) -> None:
    write_manifest(folder, "mine", "given", {"format": 1, "status": "complete", "payload": {}})
    write_rows(folder / "artifacts/mine/given/rows.jsonl", rows)


def test_the_overview_charts_a_stage_and_keeps_its_state_in_the_url(visit: Visit, lab: Path, runs: dict) -> None:
    page = visit(lab)
    expect(lines(page)).to_have_count(len(runs))
    checks = [runs["strict check"], runs["check"]]
    stage = page.get_by_role("navigation", name="Stages").get_by_role("link", name="claims-check")
    expect(stage).to_contain_text(f"{checks[1]['metrics']['abstract_label_only_f1']:.3f}")
    stage.click()
    expect(column(page, 2)).to_have_text([run["run_id"] for run in reversed(checks)])

    metric = "sentence_label_recall"
    page.get_by_label("Metric", exact=True).select_option(metric)
    for point, run in zip(chart(page, f"{metric} over runs")[0], checks, strict=True):
        estimate = run["estimates"][metric]
        assert [point["y"], point["low"], point["high"]] == [estimate["value"], estimate["low"], estimate["high"]]
    press(page, metric)
    expect(column(page, 2)).to_have_text([run["run_id"] for run in checks])
    page.reload()
    expect(column(page, 2)).to_have_text([run["run_id"] for run in checks])
    page.get_by_label("Search runs").fill(checks[1]["run_id"])
    expect(column(page, 2)).to_have_text([checks[1]["run_id"]])


def test_a_run_shows_its_metrics_and_provenance(visit: Visit, lab: Path, runs: dict) -> None:
    run = runs["check"]
    page = visit(lab)
    follow(page, run["run_id"])
    estimate = run["estimates"]["abstract_label_only_f1"]
    cells = ["abstract_label_only_f1", "{value:.3f}", "{low:.3f} to {high:.3f}", "{n}", "higher"]
    expect(lines(card(page, "Metrics")).first.locator("td")).to_have_text([cell.format(**estimate) for cell in cells])
    for fact in ["warrant claims check --claims claims.jsonl", "least_share", "nli-deberta-v3-xsmall", "cached"]:
        expect(card(page, "Provenance")).to_contain_text(fact)
    expect(page.locator("pre.raw")).to_have_count(0)
    page.get_by_text("Raw JSON").click()
    assert json.loads(page.locator("pre.raw").inner_text()) == json.loads((lab / run["manifest"]).read_text())


def test_a_checked_claim_shows_its_evidence(visit: Visit, lab: Path, runs: dict) -> None:
    rows = rows_of(lab, runs["check"])
    page = visit(lab, f"run/{runs['check']['run_id']}")
    follow(page, "Rows")
    expect(column(card(page, "Rows"), 4)).to_have_text([row["verdict"] for row in rows])
    detail, document = opened(lines(page).nth(3)), rows[3]["documents"][0]
    expect(detail).to_contain_text(document["title"])
    expect(detail.locator("blockquote")).to_contain_text([quote["text"] for quote in document["quotes"]])
    detail.get_by_text("Raw JSON").click()
    assert json.loads(detail.locator("pre.raw").inner_text()) == rows[3]
    assert_markup_is_text(opened(lines(page).last))


def test_an_answer_has_its_unsupported_spans_marked(visit: Visit, tmp_path: Path) -> None:
    answer = f"😀 It is red. {MARKUP} is blue."
    span = {"start": 13, "end": len(answer), "text": answer[13:], "status": "contradicted", "quote": "It is green."}
    write_run(tmp_path, [{"answer": answer, "unsupported": [span | {"probability": 0.1}]}])
    detail = visit(tmp_path, "run/given/rows?open=0").locator(".detail")
    expect(detail.locator(".answer")).to_have_text(answer)
    expect(detail.locator(".answer mark")).to_have_text([span["text"]])
    expect(detail.locator("blockquote")).to_contain_text("It is green.")
    assert_markup_is_text(detail)


def test_an_evaluation_shows_its_series_and_snos(visit: Visit, lab: Path, runs: dict) -> None:
    run, rows = runs["eval"], rows_of(lab, runs["eval"])
    page = visit(lab, f"run/{run['run_id']}")
    follow(page, "citation_accuracy_rate")
    assert values(page, "citation_accuracy_rate, per row") == [row["validation"]["citation_valid"] for row in rows]
    assert values(page, "citation_accuracy_rate, cumulative")[-1] == run["metrics"]["citation_accuracy_rate"]
    page.get_by_label("Series", exact=True).select_option("field:validation.entailment_score")
    scores = [row["validation"]["entailment_score"] for row in rows]
    assert None in scores
    assert values(page, "validation.entailment_score, per row") == pytest.approx([s for s in scores if s is not None])

    follow(page, "Rows")
    detail = opened(lines(page).first)
    expect(detail.locator(".sno > div")).to_have_text(rows[0]["completion"].splitlines())
    expect(detail).to_contain_text(f"{rows[0]['validation']['entailment_score']:.3f}")
    expect(detail).to_contain_text("cites 101")


def test_a_graph_marks_its_cycles_and_conflicts(visit: Visit, sno_lab: Path, sno_runs: dict) -> None:
    trust = rows_of(sno_lab, sno_runs["eval"])[1]["trust"]
    # Sorted, so that the row's place in the table is not its position.
    page = visit(sno_lab, f"run/{sno_runs['eval']['run_id']}/rows?sort=trust.score")
    detail = opened(lines(page).first)
    expect(detail.locator(".trust")).to_contain_text(trust["explanation"])
    follow(detail, "Open the graph")
    expect(page).to_have_url(re.compile(r"/sno\?position=1$"))

    graph = card(page, "Argument")
    in_cycles = ["c1 supports c2, in a cycle", "c2 supports c1, in a cycle", "c4 supports c4, in a cycle"]
    expect_drawn(graph.locator(".arrow:has(.halo)"), in_cycles)
    expect_drawn(graph.locator(".arrow:not(.marked)"), ["c2 contrasts c1", "c3 refutes c1", "c4 supports c3 \u00d72"])
    expect(graph.locator(".box.conflict .title")).to_have_text(["c1 · hypothesis"])
    expect(graph.locator(".box.orphan .title")).to_have_text(["__proto__"])
    expect(graph.locator(".notice")).to_have_text(
        [
            "2 cycles: c1 → c2 → c1; c4 → c4",
            "Both supported and refuted: c1",
            "Not connected to c1: __proto__",
            "1 parse error: line 13: there is no claim c9",
        ]
    )
    grounding = trust["critics"]["grounding"]["claims"]["c2"]
    expect(graph.locator("[data-key=c2] .small")).to_have_text(["document 102", f"grounding {grounding:.3f}"])
    assert " ".join(graph.locator("[data-key=c2] .body").all_text_contents()) in TANGLED.splitlines()[1]
    assert_markup_is_text(graph.locator(".box.orphan"))
    assert_legible(graph)
    tops = [box.bounding_box()["y"] for box in graph.locator(".box").all()]
    assert tops[0] < min(tops[1:])
    dashes = "all => new Set(all.map(each => getComputedStyle(each).strokeDasharray)).size"
    assert graph.locator(".arrow .shaft").evaluate_all(dashes) == 3

    for name, critique in trust["critics"].items():
        critic = card(page, "Trust").locator(f"[data-key={name}]")
        expect(critic).to_contain_text(f"{critique['score']:.3f}weight {critique['weight']:.2f}")
        expect(critic.locator("li")).to_have_text(critique["remarks"])
        expect(critic.locator(".badge")).to_have_count(int(name in trust["vetoes"]))

    page.goto(page.url.replace("position=1", "position=0"))
    expect(graph).to_contain_text("No cycle and no conflict.")
    expect_drawn(graph.locator(".arrow"), ["c2 supports c1"])
    expect(graph.locator(".arrow.marked, .box.conflict, .notice")).to_have_count(0)
    page.goto(page.url.replace("position=0", "position=2"))
    expect(graph).to_contain_text("There is no claim to draw.")
    expect(card(page, "Trust")).to_contain_text("unmeasured")


def test_a_synthesis_shows_its_rounds(visit: Visit, sno_lab: Path, sno_runs: dict) -> None:
    [row] = rows_of(sno_lab, sno_runs["child"])
    page = visit(sno_lab, f"run/{sno_runs['child']['run_id']}/rows")
    expect(page.get_by_role("columnheader", name="round_count")).to_be_visible()
    detail = opened(lines(page).first)
    expect(detail.locator("p.lead")).to_have_text(f"accepted {row['hypothesis']}")
    expect(detail.locator("blockquote")).to_contain_text([*(each["hypothesis"] for each in row["lineage"]), SOONER])
    expect(detail).not_to_contain_text("Similarity")
    follow(detail, "Open the graph and lineage")

    rounds = card(page, "Rounds").locator(".rounds > li")
    expect(rounds).to_contain_text(["refused", "accepted"])
    expect(rounds.first).to_contain_text("To fix in Round 2")
    expect(rounds.first.locator("li")).to_contain_text([each["message"] for each in row["rounds"][0]["findings"]])
    expect(page.locator(".arrow.marked")).to_have_count(0)
    follow(page, "Round 1")
    expect(page.locator(".arrow.marked")).to_have_count(2)
    expect(card(page, "Trust")).to_contain_text("vetoed by logic")
    page.get_by_label("Show", exact=True).select_option(label="Round 2")
    expect(page.locator(".arrow.marked")).to_have_count(0)


def test_a_lineage_leads_to_each_ancestor(visit: Visit, sno_lab: Path, sno_runs: dict) -> None:
    [row] = rows_of(sno_lab, sno_runs["grandchild"])
    page = visit(sno_lab, f"run/{sno_runs['grandchild']['run_id']}/sno?position=0")
    tree, family = card(page, "Lineage"), [row, *row["lineage"]]
    descents = [f"{parent} is a parent of {each['id']}" for each in family for parent in each.get("parents", [])]
    assert len(descents) == 4
    expect_drawn(tree.locator(".arrow"), descents)
    boxes = tree.get_by_role("link")
    expect(boxes).to_contain_text([f"generation {generation}" for generation in (2, 1, 0, 0, 0)])
    tops = [box.bounding_box()["y"] for box in boxes.all()]
    assert tops[0] + 50 < tops[1] < tops[2] - 50 and tops[2:] == pytest.approx([tops[2]] * 3, abs=2)
    assert_legible(tree)

    boxes.nth(2).click()
    assert_markup_is_text(card(page, "Argument").locator("[data-key=c1]"))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(boxes.nth(3)).to_have_attribute("aria-current", "true")
    expect(boxes.nth(3)).to_be_focused()
    page.reload()
    expect(card(page, "Argument").locator("[data-key=c1]")).to_contain_text(family[3]["hypothesis"])
    expect(card(page, "Trust")).to_contain_text(family[3]["trust"]["explanation"])


def test_a_pair_shows_both_sides_and_what_they_quote(visit: Visit, sno_lab: Path, sno_runs: dict) -> None:
    rows = rows_of(sno_lab, sno_runs["pairs"])
    page = visit(sno_lab, f"run/{sno_runs['pairs']['run_id']}/rows")
    expect(column(page, 2)).to_have_text([row["hypothesis_a"] for row in rows])
    position, row = next((position, row) for position, row in enumerate(rows) if row["b"] == "__proto__")
    detail = opened(lines(page).nth(position))
    expect(detail.locator(".lead")).to_have_text([row["hypothesis_a"], MARKUP])
    expect(detail.locator("blockquote")).to_contain_text([SOONER])
    expect(detail).to_contain_text(f"Opposition{row['opposition']:.3f}")
    assert_markup_is_text(detail)


def test_a_large_graph_is_drawn_in_part_with_its_faults(visit: Visit, tmp_path: Path) -> None:
    claims = [f"CLAIM[c{n}]: {'long' * n} claim" for n in range(1, 401)]
    star = [f"RELATION: c{n} supports c1" for n in range(2, 401)]
    faults = ["RELATION: c399 supports c400", "RELATION: c400 refutes c399", "RELATION: c398 supports c399"]
    dense = [f"RELATION: c{a} supports c{b}" for a in range(1, 25) for b in range(1, 25)]
    write_run(tmp_path, [{"completion": "\n".join(claims + relations)} for relations in (star + faults, dense)])
    page = visit(tmp_path, "run/given/sno?position=0")
    expect(page.locator(".notice.info")).to_contain_text("40 of 400 claims")
    expect(page.locator(".box.conflict .title")).to_have_text(["c399"])
    expect(page.locator(".arrow.marked")).to_have_count(2)
    assert_legible(card(page, "Argument"))
    page.goto(page.url.replace("position=0", "position=1"))
    expect(page.locator(".notice.warn")).to_contain_text("More than 100 cycles")
    expect(page.locator(".arrow")).to_have_count(80)


def test_odd_snos_break_no_page(visit: Visit, tmp_path: Path) -> None:
    oddities = [None, 3, "text", [None, 3, "text", [], {}], {"constructor": None, "critics": {"logic": 3, "x": None}}]
    names = "id accepted generation parents hypothesis validation trust findings issues shared_evidence lineage".split()
    filled = [dict.fromkeys([*names, "rounds"], odd) | {"completion": TANGLED} for odd in oddities]
    own_ancestors = [{"id": 1, "parents": [2, 1, 9]}, {"id": 2, "parents": [1], "generation": 1e300}, {"id": 1}]
    rows = [
        *filled,
        *({**row, "rounds": filled, "lineage": filled} for row in filled),
        {"completion": "CLAIM[constructor]: No hypothesis.", "parents": [1, 2], "lineage": own_ancestors},
        *(dict.fromkeys(["hypothesis_a", "hypothesis_b", "shared_evidence", "completion"], odd) for odd in oddities),
        *oddities,
    ]
    write_run(tmp_path, rows)
    page = visit(tmp_path, "run/given/rows?" + "&".join(f"open={position}" for position in range(len(rows))))
    expect(page.locator(".detail")).to_have_count(len(rows))
    for position in [*range(len(rows)), len(rows), -1, "x"]:
        for shown in ["", "/lineage/1", "/rounds/4", "__proto__"]:
            page.evaluate("route => { location.hash = route }", f"/run/given/sno?position={position}&show={shown}")
            expect(page.locator("main:not([aria-busy]) .tabs [aria-current]")).to_have_attribute(
                "href", f"#/run/given/sno?position={position}"
            )
    expect(page.locator(".empty")).to_contain_text("There is no such row")


def test_training_curves(visit: Visit, lab: Path, runs: dict) -> None:
    steps = rows_of(lab, runs["train"], "steps.jsonl")
    page = visit(lab, f"run/{runs['train']['run_id']}")
    follow(page, "Training")
    fields = {"Loss per step": "loss", "Learning rate": "learning_rate", "Gradient norm": "gradient_norm"}
    for label, field in fields.items():
        assert values(page, label) == pytest.approx([step[field] for step in steps])
    tokens = sum(step["num_tokens"] for step in steps)
    assert values(page, "Tokens")[-1] == tokens
    mean = sum(step["loss"] * step["num_tokens"] for step in steps) / tokens
    assert values(page, "Cumulative loss")[-1] == pytest.approx(mean)
    # It was never measured, and a line at 0 would say that it was.
    expect(card(page, "Invalid citations")).to_have_count(0)


def test_flags_are_counted_filtered_and_explained(visit: Visit, lab: Path, runs: dict) -> None:
    flags = [row for row in rows_of(lab, runs["antagonist"]) if row["issues"]]
    page = visit(lab, f"run/{runs['antagonist']['run_id']}")
    follow(page, "Flags")
    severities = [flag["severity"] for flag in flags]
    assert values(page, "By severity") == [severities.count(each) for each in ("HIGH", "MEDIUM", "LOW")]
    expect(column(page, 3)).to_have_text(severities)

    issue = next(issue for flag in flags for issue in flag["issues"] if issue["details"].get("quotes"))
    having = [flag for flag in flags if issue["issue_type"] in [each["issue_type"] for each in flag["issues"]]]
    page.get_by_label("Issue", exact=True).select_option(issue["issue_type"])
    expect(column(page, 2)).to_have_text([str(flag["claim_id"]) for flag in having])
    detail = opened(lines(page).nth([issue in flag["issues"] for flag in having].index(True)))
    expect(detail).to_contain_text(issue["details"].get("shown", issue["details"]["message"]))
    expect(detail).to_contain_text(issue["details"]["quotes"][0]["text"])


def test_two_picked_runs_are_diffed(visit: Visit, lab: Path, runs: dict) -> None:
    a, b = runs["strict check"], runs["check"]
    page = visit(lab)
    page.get_by_label(f"Pick {b['run_id']}").check()
    expect(page.get_by_text("Pick one more")).to_be_visible()
    page.get_by_label(f"Pick {a['run_id']}").check()
    follow(page, "Diff these two")
    expect(card(page, "Cause")).to_contain_text(re.compile(r"support.threshold 1(\.0)? → –"))
    flipped = [
        new for old, new in zip(rows_of(lab, a), rows_of(lab, b), strict=True) if old["verdict"] != new["verdict"]
    ]
    flips = card(page, "Flipped rows")
    expect(lines(flips)).to_have_count(len(flipped))
    row = lines(flips).filter(has_text=flipped[0]["claim"])
    expect(row).to_contain_text(f"verdict NOT_ENOUGH_INFO → {flipped[0]['verdict']}")
    expect(opened(row).locator(".lead .badge")).to_have_text(["NOT_ENOUGH_INFO", flipped[0]["verdict"]])


def test_the_diff_of_an_edited_script(visit: Visit, tmp_path: Path) -> None:
    count(tmp_path, 2)
    page = visit(tmp_path, f"run/{count(tmp_path, 4)['run_id']}")
    follow(page, "Diff with the previous run")
    expect(card(page, "Verdict")).to_contain_text("B is better than A")
    expect(card(page, "Verdict").locator("dd")).to_have_text(["120", "30", "0 / 0", "0 / 0"])
    change = chart(page, "Change of each metric")[0][0]
    assert 0 < change["low"] < change["y"] == 0.25 < change["high"]
    expect(page.locator(".patch del")).to_have_text("-local EVERY = 2")
    expect(page.locator(".patch ins")).to_have_text("+local EVERY = 4")
    follow(page, "Swap")
    expect(card(page, "Verdict")).to_contain_text("B is worse than A")


def test_a_transcript_reads_as_a_conversation(visit: Visit, lab: Path, runs: dict) -> None:
    page = visit(lab, f"run/{runs['episode']['run_id']}/rows")
    follow(opened(lines(page).first), "Open the transcript")
    expect(page.locator(".speaker")).to_have_text(["user", "assistant", "tool"])
    assert_markup_is_text(page.locator("[data-role=user]"))
    expect(page.locator("[data-role=assistant]")).to_contain_text("calls submit")
    expect(card(page, "The idea")).to_contain_text("Add them up")

    follow(page, "Transcripts")
    expect(column(card(page, "Transcripts"), 1)).to_have_text(["first"])
    page.get_by_label("From", exact=True).select_option("audit-ask")
    expect(lines(card(page, "Transcripts")).first).to_contain_text("artifacts/audit-ask")
    page.get_by_label("Search transcripts").fill("synthesis.jsonl")
    expect(column(card(page, "Transcripts"), 1)).to_have_text(["synthesis"])
    follow(page, "synthesis")
    expect(card(page, "Episode")).to_contain_text("SmolLM2-135M-Instruct")


def test_label_distributions(visit: Visit, lab: Path, runs: dict) -> None:
    run = runs["analyze"]
    page = visit(lab)
    follow(page, "Ideas")
    follow(card(page, "Label distributions"), run["run_id"])
    groups = chart(page, "Shares by method_paradigm")
    shares = [row for row in run["distributions"] if row["axis"] == "method_paradigm"]
    drawn = [(bar["y"], bar["low"], bar["high"]) for group in groups for bar in group]
    assert len(groups) > 1
    assert drawn == [(row["share"], row["share_low"], row["share_high"]) for row in shares]
    expect(card(page, "Distances from the human ideas")).to_contain_text(f"{run['groups'][-1]['tvd']:.3f}")


def test_a_cocoon_and_its_seal(visit: Visit, lab: Path, runs: dict) -> None:
    stored = json.loads((lab / runs["ask"]["cocoon_path"]).read_text())["v3"]
    page = visit(lab)
    follow(page, "Cocoons")
    expect(page.locator(".notice")).to_contain_text("The seal is intact")
    assert_markup_is_text(lines(card(page, "Records")))
    lines(page).get_by_role("link").click()
    assert_markup_is_text(card(page, "Question and answer"))
    expect(card(page, "Question and answer")).to_contain_text(stored["user_response_text"])
    expect(card(page, "Checks")).to_contain_text(f"{stored['aegis_framework_scores']['care']:.3f}")

    page = visit(lab, f"run/{runs['ask']['run_id']}")
    follow(page, "Open the cocoon")
    expect(page.get_by_role("heading", level=1)).to_contain_text(stored["cocoon_id"])


def test_a_broken_seal_quarantine_and_a_withheld_answer(visit: Visit, lab: Path, runs: dict, tmp_path: Path) -> None:
    shutil.copytree(lab / "cocoons", tmp_path / "cocoons")
    (tmp_path / "cocoons/quarantine").mkdir(exist_ok=True)
    cocoon = json.loads((lab / runs["ask"]["cocoon_path"]).read_text())
    cocoon["v3"] |= {"guardian_safety_status": "block", "user_response_text": "Withheld.", "query": "Slipped in?"}
    cocoon["v3"]["answer"]["text"] = "The blocked answer."
    (tmp_path / "cocoons/quarantine/cocoon_1_slipped.json").write_text(json.dumps(cocoon))
    (tmp_path / "cocoons/cocoon_2_cut.json").write_text('{"id": ')

    page = visit(tmp_path, "cocoons")
    expect(page.locator(".notice")).to_contain_text("The seal is broken")
    expect(lines(page).filter(has_text="cocoon_2_cut")).to_contain_text("unreadable")
    expect(lines(page).filter(has_text="Slipped in?")).to_contain_text("quarantined")
    follow(page, "Slipped in?")
    expect(page.locator(".notice.bad")).to_contain_text("cocoon_1_slipped.json")
    voice = cocoon["v3"]["perspectives"][0]["text"]
    for withheld in ["The blocked answer.", voice]:
        expect(page.locator("main")).not_to_contain_text(withheld)
    page.get_by_text("Show what was withheld").click()
    for withheld in ["The blocked answer.", voice]:
        expect(page.locator("main")).to_contain_text(withheld)


def test_thinkers_runs_are_listed_and_charted(visit: Visit, tmp_path: Path) -> None:
    write_thinker_manifests(tmp_path)
    page = visit(tmp_path, "?stage=train")
    assert values(page, "final_loss over runs") == [3.5, 2.0]
    follow(page, "train_early")
    follow(page, "Training")
    expect(page.locator(".empty")).to_contain_text("Its final loss was 3.500")

    page = visit(tmp_path, "run/train_late/training")
    assert values(page, "Loss per step") == [8, 4, 2]
    assert values(page, "Cumulative loss") == pytest.approx([8, 6, 14 / 3])

    page = visit(tmp_path, "run/eval_late/series")
    assert values(page, "overall_pass, cumulative") == pytest.approx([1, 1 / 2, 2 / 3, 3 / 4])
    for name, means in {
        "series.value_series.beta1": [0, 1, 2 / 3, 1],
        "series.cumulative_rates.schema_valid": [1, 0.5, 0.25, 0.125],
        "series.as_objects.value": [3, 4],
    }.items():
        page.get_by_label("Series", exact=True).select_option(f"list:{name}")
        assert values(page, f"{name}, cumulative") == pytest.approx(means)

    page = visit(tmp_path, "run/antagonist_late/flags")
    assert values(page, "By severity") == [1, 2]
    assert values(page, "By issue") == [2, 1]
    page.get_by_label("Severity", exact=True).select_option("MEDIUM")
    expect(column(page, 2)).to_have_text(["8", "9"])
    expect(opened(lines(page).first)).to_contain_text("0.250")


def test_the_rows_of_a_users_script(visit: Visit, tmp_path: Path) -> None:
    with pytest.raises(subprocess.CalledProcessError) as failure:
        count(tmp_path, 4, "--broken", "77")
    page = visit(tmp_path, f"run/{json.loads(failure.value.stdout)['run_id']}")
    expect(lines(page).filter(has_text="silent").locator("td").nth(1)).to_have_text("unmeasured")
    follow(page, "Rows")
    ids = column(card(page, "Rows"), 2)
    expect(lines(page).first).to_contain_text("9007199254740993")

    page.get_by_label("Field to filter by").select_option("passed")
    page.get_by_label("Value to filter by").fill("false")
    page.keyboard.press("Enter")
    expect(ids).to_have_text([str(n) for n in range(4, 121, 4)])
    page.get_by_label("Search rows").fill("NUMBER 11")
    expect(ids).to_have_text(["112", "116"])
    page.get_by_label("Search rows").fill("")
    expect(ids).to_have_count(30)
    press(page, "Remove the filter passed:false")
    expect(ids).to_have_count(50)

    page.get_by_text("Columns").click()
    page.get_by_role("checkbox", name="half").uncheck()
    expect(page.get_by_role("columnheader", name="half")).to_have_count(0)
    page.get_by_label("Show", exact=True).select_option("failed")
    expect(ids).to_have_text(["77"])
    expect(opened(lines(page).first)).to_contain_text("this row is broken")


def test_a_running_run_updates_in_place(visit: Visit, tmp_path: Path) -> None:
    def release(rows: int) -> None:
        for n in range(1, rows + 1):
            (tmp_path / "gates" / str(n)).touch()

    (tmp_path / "gates").mkdir()
    (tmp_path / "counting.lua").write_text(COUNTING % 4)
    page = visit(tmp_path)
    expect(page.locator(".empty")).to_contain_text("warrant claims check")
    release(30)
    with subprocess.Popen([os.environ["WARRANT"], "run", "counting.lua", "--gated", "--quiet"]) as process:
        try:
            expect(lines(page)).to_contain_text("running")
            lines(page).get_by_role("link").click()
            expect(page.locator(".progress")).to_have_text("30 of 120 rows")
            follow(page, "Series")
            page.get_by_label("Series", exact=True).select_option("metric:pass_rate")
            assert values(page, "pass_rate, cumulative", 30)[-1] == pytest.approx(23 / 30)
            release(40)
            assert values(page, "pass_rate, cumulative", 40)[-1] == 0.75

            follow(page, "Rows")
            opened(lines(page).nth(19)).get_by_text("Raw JSON").click()
            page.get_by_label("Value to filter by").fill("half typed")
            page.evaluate("scrollTo(0, 300)")
            release(60)
            expect(page.locator(".pager")).to_contain_text("1–50 of 60")
            assert page.evaluate("scrollY") == 300
            release(120)
            expect(page.locator(".heading .badge")).to_have_text("complete")
            expect(page.locator(".pager")).to_contain_text("1–50 of 120")
            expect(page.locator("pre.raw")).to_contain_text('"word": "number 20"')
            expect(page.get_by_label("Value to filter by")).to_be_focused()
            expect(page.get_by_label("Value to filter by")).to_have_value("half typed")
        finally:
            process.kill()


def test_odd_manifests_break_no_page_and_hide_nothing(visit: Visit, tmp_path: Path) -> None:
    sound = count(tmp_path, 4)
    write_manifest(tmp_path, "counting", "corrupt", '{"stage": "counting", "payl')
    payload_keys = "metrics estimates summary distributions groups items error output cocoon_path".split()
    provenance_keys = "arguments flags inputs models lua calls usage seconds limit shard".split()
    oddities = [None, 3, "text", [None, 3, "text", [], {}], {"constructor": None, "name": [{}], "low": "x"}]
    ids = []
    for stage in ["claims-train", "claims-antagonist", "ideas-analyze"]:
        for position, odd in enumerate(oddities):
            manifest = {"format": 1, "status": "complete", "timestamp": "2026-01-01T00:00:00Z"}
            manifest |= {"payload": dict.fromkeys(payload_keys, odd), "provenance": dict.fromkeys(provenance_keys, odd)}
            ids.append((stage, f"{stage}-{position}"))
            write_manifest(tmp_path, *ids[-1], manifest)
    odd_fields = "verdict documents issues severity validation completion metrics transcript loss".split()
    odd_rows = [*oddities, *(dict.fromkeys(odd_fields, odd) for odd in oddities)]
    for stage, run_id in ids:
        lines_of_file = [*map(json.dumps, odd_rows), "not JSON", ""]
        (tmp_path / "artifacts" / stage / run_id / "rows.jsonl").write_text("\n".join(lines_of_file))

    page = visit(tmp_path)
    expect(lines(page)).to_have_count(len(ids) + 1)
    expect(lines(page).first).to_contain_text(sound["run_id"])
    page.get_by_text("1 manifest cannot be read").click()
    expect(page.locator(".notice li")).to_contain_text("corrupt")
    all_open = "&".join(f"open={position}" for position in range(len(odd_rows)))
    for stage, run_id in ids:
        own_tab = {"claims-train": "training", "claims-antagonist": "flags", "ideas-analyze": "distributions"}[stage]
        for tab in ["", own_tab, "rows"]:
            page.evaluate("route => { location.hash = route }", f"/run/{run_id}/{tab}?{all_open}")
            expect(page.get_by_role("heading", level=1)).to_contain_text(run_id)
            expect(page.locator(".tabs [aria-current]")).to_have_text(tab.title() or "Summary")


def test_markup_in_a_stage_and_a_metric_is_text(visit: Visit, tmp_path: Path) -> None:
    script = f"""return {{ items = {{ {{ id = 1 }} }},
      row = function() return {{ ["{MARKUP}"] = true }} end,
      metrics = {{ ["{MARKUP}"] = require("warrant.metrics").mean("{MARKUP}") }} }}"""
    (tmp_path / "marked.lua").write_text(script)
    manifest = tmp_path / warrant(tmp_path, "run", "marked.lua")["manifest"]
    shutil.move(manifest.parents[1], tmp_path / "artifacts" / MARKUP)
    moved = tmp_path / "artifacts" / MARKUP / manifest.parent.name / manifest.name
    moved.write_text(json.dumps(json.loads(moved.read_text()) | {"stage": MARKUP}))

    page = visit(tmp_path)
    assert_markup_is_text(page.locator(".stages strong").last)
    assert_markup_is_text(page.locator(".stages .result"))
    lines(page).get_by_role("link").click()
    assert_markup_is_text(page.get_by_role("heading", level=1))
    assert_markup_is_text(card(page, "Metrics"))
    follow(page, "Series")
    assert values(page, f"{MARKUP}, per row") == [1]
    follow(page, "Rows")
    assert_markup_is_text(card(page, "Rows").locator("thead"))


def test_many_runs_and_rows_are_paged(visit: Visit, tmp_path: Path) -> None:
    run_id = fill(tmp_path, 5_000, 100_000)
    page = visit(tmp_path)
    expect(page.locator(".pager")).to_contain_text("1–50 of 5,000")
    assert len(values(page, "even_rate over runs")) == 5_000
    press(page, "Last")
    expect(column(page, 2)).to_have_text([f"copy-{n:04}" for n in range(50, 0, -1)])
    press(page, "Value")
    expect(column(page, 2).first).to_have_text(f"copy-{pow(37, -1, 5_000):04}")
    page.get_by_label("Search runs").fill(run_id)
    follow(page, run_id)

    follow(page, "Rows")
    ids = column(card(page, "Rows"), 2)
    press(card(page, "Rows"), "Next")
    expect(ids).to_have_text([str(n) for n in range(51, 101)])
    press(page, "Last")
    expect(page.locator(".pager")).to_contain_text("99,951–100,000 of 100,000")
    expect(ids).to_have_text([str(n) for n in range(99_951, 100_001)])
    press(page, "square")
    expect(ids.first).to_have_text("1")
    press(page, "square")
    expect(ids).to_have_text([str(n) for n in range(100_000, 99_950, -1)])
    page.get_by_label("Search rows").fill("row 54321 of")
    expect(ids).to_have_text(["54321"])
    page.goto(f"{page.url}&page=999")
    page.reload()
    expect(ids).to_have_text(["54321"])


def test_empty_and_unknown_pages_say_what_to_do(visit: Visit, tmp_path: Path) -> None:
    page = visit(tmp_path, "run/absent")
    expect(page.locator(".empty")).to_contain_text("This workspace has no run absent")
    for section, advice in {"Diff": "Run a command twice", "Ideas": "ideas ideate", "Cocoons": "audit ask"}.items():
        follow(page, section)
        expect(page.locator(".empty")).to_contain_text(advice)


def test_the_theme_follows_the_system_until_it_is_toggled(visit: Visit, tmp_path: Path) -> None:
    def colours() -> list[str]:
        chart(page, "pass_rate over runs")
        of_chart = "Chart.getChart(document.querySelector('canvas')).data.datasets[0].backgroundColor"
        return page.evaluate(f"[getComputedStyle(document.body).backgroundColor, {of_chart}]")

    count(tmp_path, 4)
    page = visit(tmp_path, color_scheme="dark")
    dark = colours()
    expect(page.get_by_label("Dark theme")).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Dark theme").press("Enter")
    light = colours()
    assert light[0] != dark[0] and light[1] != dark[1]
    page.reload()
    assert colours() == light
