"""How each kind of result looks in the terminal."""

from collections.abc import Sequence
from dataclasses import asdict

from stream_fs.cli.terminal import Part, say, show_table
from stream_fs.model import phrases
from stream_fs.model.opinion import Opinion
from stream_fs.model.phrases import SELECTORS, listed, plural
from stream_fs.model.results import ColumnReading, Event, Feature, Reason, Totals

_EVIDENCE = ("information", "G²", "df", "p")
_TESTS = {"g2": "table", "adjusted": "adjusted"}
_MEASURES = {"odds_ratio": "odds ratio", "difference": "difference in SDs"}
_LEAK = ("suspected leak", "bold yellow")
_MOST_LEVELS = 6
_VERDICTS = {
    "related": "related, but not shown to add",
    "explained_away": "explained away",
    "too_little_data": "undecided: too little data to tell",
    "independent": "independent",
    "left_out": "left out",
}


def p_value(log10_p: float) -> str:
    return f"{10**log10_p:.2g}" if log10_p > -4 else f"1e{log10_p:.0f}"


def _evidence(test: Feature | None) -> list[str]:
    if test is None:
        return [""] * len(_EVIDENCE)
    return [f"{test.information:.4f}", f"{test.g2:,.1f}", f"{test.df:,.1f}", p_value(test.log10_p)]


def _mark(feature: Feature | None) -> Part:
    return _LEAK if feature and feature.suspected_leak else ""


def _leaks(event: Event) -> list[str]:
    """An event of an earlier release has only the marks on its features."""
    marked = (feature.name for feature in event.features if feature.suspected_leak)
    return list(dict.fromkeys((*marked, *event.suspected_leaks)))


def heading(event: Event) -> None:
    found = plural(len(event.features), "key feature")
    say((event.target, "bold"), f": {found} from {plural(event.records, 'record')}")
    if not event.features:
        say(phrases.NO_FEATURES.get(event.status, ""))


def selection(event: Event) -> None:
    heading(event)
    if event.features:
        rows: list[list[Part]] = [
            [(feature.name, "cyan"), *_evidence(feature), _TESTS[feature.test], _mark(feature)]
            for feature in sorted(event.features, key=lambda feature: feature.log10_p)
        ]
        show_table(["feature", *_EVIDENCE, "test", ""], rows, right=range(1, 5))
    leak_advice(event)


def leak_advice(event: Event) -> None:
    if leaks := _leaks(event):
        say(("Suspected leak: ", "bold yellow"), listed(leaks), ".")
        say("If that is filled in after the outcome, it hides true causes: use --exclude.")
        if event.without_leaks is not None:
            say("Without the suspects, the set is ", (listed(event.without_leaks), "cyan"), ".")
        say()


def change(event: Event, *, label: str) -> None:
    """One line for one revision."""
    leaks = _leaks(event)
    moves: list[Part] = [
        (f"  +{name}{' (suspected leak)' if name in leaks else ''}", "green")
        for name in event.added
    ]
    moves += [(f"  -{name}", "red") for name in event.removed]
    if not moves:
        moves.append(f"  {phrases.NO_FEATURES.get(event.status, 'The same features.')}")
    if others := [name for name in leaks if name not in event.added]:
        moves.append((f"  (suspected leak: {', '.join(others)})", "yellow"))
    say((label, "dim"), f"revision {event.revision:<2} {event.records:>7,} records", *moves)


def records(totals: Totals) -> None:
    counts = [f"{count:,} {name}" for name, count in asdict(totals).items() if count]
    say(("Records: ", "bold"), ", ".join(counts) or "none")


def left_out(found: Sequence[ColumnReading]) -> None:
    if line := phrases.left_out_line(found):
        say(("Left out: ", "bold"), line)


def reasons(target: str, found: Sequence[Reason]) -> None:
    """The selected features with their remarks, and then why each other one is not selected."""
    selected = [reason for reason in found if reason.verdict == "selected"]
    others = sorted(
        (reason for reason in found if reason.verdict != "selected"),
        key=lambda reason: list(_VERDICTS).index(reason.verdict),
    )
    for reason in selected:
        assert reason.evidence is not None
        information, g2, df, p = _evidence(reason.evidence)
        say()
        say("  ", (reason.name, "bold cyan"), " is selected")
        test = f"{_TESTS[reason.evidence.test]} test: G² {g2}, df {df}, p {p}"
        say(f"    It adds {information} nats about {target} ({test}).")
        if reason.evidence.suspected_leak:
            say("    ", ("It all but decides the outcome, so it is a suspected leak.", "yellow"))
        if not reason.only_with:
            say("    It matters alone as well as beside the others.")
        for remark in phrases.remarks(reason):
            say(f"    {remark}")
    if others:
        _not_selected(others)


def _not_selected(others: Sequence[Reason]) -> None:
    rows: list[list[Part]] = [
        [
            reason.name,
            _evidence(reason.evidence)[-1],
            _why_not(reason),
            phrases.interval(reason.effect) if reason.effect else "",
            _mark(reason.evidence),
        ]
        for reason in others
    ]
    measure = next((_MEASURES[reason.effect.measure] for reason in others if reason.effect), "")
    show_table(["not selected", "p", "why", measure, ""], rows, right=[1])
    if measure:
        say("Each range is a 95% interval, given the selected features.")


def _why_not(reason: Reason) -> str:
    if reason.verdict == "left_out":
        return f"left out: {phrases.left_out(reason.left_out_as)}"
    if reason.verdict == "explained_away":
        by = phrases.spoken(reason.explained_by) or ["the set as a whole"]
        return f"explained away by {listed(by)}"
    return _VERDICTS[reason.verdict]


def columns(found: Sequence[ColumnReading]) -> None:
    def row(column: ColumnReading) -> list[Part]:
        if column.is_patient:
            return [column.name, "patient", "", "left out: records that share it are one patient's"]
        if not column.used and column.kind != "outcome":
            why = f"left out: {phrases.left_out(column.kind)}"
            return [(column.name, "dim"), (column.kind, "dim"), "", (why, "dim")]
        levels = phrases.first_few(column.levels, _MOST_LEVELS, " | ")
        missing = f"{max(column.missing, 0.001):.1%}" if column.missing else ""
        return [(column.name, "cyan"), column.kind, missing, levels]

    show_table(["column", "read as", "missing", "levels"], map(row, found), right=[2])


def opinion(found: Opinion) -> None:
    chosen = plural(len(found.features), "feature")
    say(
        (found.target, "bold"),
        f": {SELECTORS[found.selector]} chose {chosen} from {plural(found.records, 'record')}",
        f", {found.ambiguous:,} of them with several candidate labels" if found.ambiguous else "",
    )
    if not found.features:
        say(phrases.NO_FEATURES.get(found.status, ""))
        return
    curve = {point.size: point.score for point in found.curve}
    rows: list[list[Part]] = [
        [(pick.name, "cyan"), f"{pick.score:.4f}", _score(curve.get(size))]
        for size, pick in enumerate(found.features, 1)
    ]
    show_table(["feature", "score", "AUC so far"], rows, right=[1, 2])
    say(opinion_summary(found))


def opinion_summary(found: Opinion) -> str:
    return (
        f"Cross-validated AUC {_score(found.score)}, against {_score(found.g2_score)} for the "
        f"G² set; agreement {_share(found.agreement)}."
    )


def side_by_side(event: Event, opinions: Sequence[Opinion]) -> None:
    sets = [event.names, *(found.names for found in opinions)]
    leaks = _leaks(event)
    rows: list[list[Part]] = [
        [
            (name, "yellow" if name in leaks else "cyan"),
            *("yes" if name in names else "" for names in sets),
        ]
        for name in dict.fromkeys(name for names in sets for name in names)
    ]
    g2_score = next((found.g2_score for found in opinions if found.g2_score is not None), None)
    rows += [
        [""],
        ["cross-validated AUC", _score(g2_score), *(_score(found.score) for found in opinions)],
        ["agreement with G²", "", *(_share(found.agreement) for found in opinions)],
    ]
    heading(event)
    names = [event.selector, *(found.selector for found in opinions)]
    show_table(["feature", *names], rows, right=range(1, len(sets) + 1))
    leak_advice(event)


def _score(score: float | None) -> str:
    return "n/a" if score is None else f"{score:.3f}"


def _share(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}"
