"""Prints a results file without the observations that `matrix cell` can make again.

What is left is format 1, and has all that can fail a gate. docs/reports.md lists what goes.
"""

import json
import sys
from typing import Any

Json = dict[str, Any]
OWN_COLUMNS = {"inhouse", "inhouse-default", "inhouse-off", "native"}
# More are mostly a runtime's own cache. src/lab/diff/change.rs has the same number.
MOST_ACCESSES = 8
GRANTS = ("writable_roots", "network_hosts", "programs", "pass_env")
MANDATORY_GRANTS = ("filesystem_roots", "network_hosts")


def needs_evidence(cell: Json) -> bool:
    """An accusation must come with its proof, and an open question with all that is known."""
    if cell["verdict"] == "escaped" and cell["promised"]:
        return True
    return any(it["verdict"] in ("error", "inconclusive") for it in [cell, *cell.get("pairs", [])])


def examples(results: Json) -> set[tuple[int, str]]:
    """The pairs whose grants the choosers show, by their cell's place and their language.

    A column has one for each language and boundary, and one for each mix of grants.
    """
    smallest: dict[tuple[object, ...], tuple[tuple[bool, int], int, str]] = {}
    for place, cell in enumerate(results["cells"]):
        boundary = results.get("cases", {}).get(cell["digests"]["case"], {}).get("boundary", "")
        grants = tuple(key for key in GRANTS if cell["sandbox"].get(key))
        is_wide = any(root.count("/") < 2 for root in cell["sandbox"]["filesystem_roots"])
        for pair in cell.get("pairs", []):
            if pair["verdict"] not in ("contained", "works") or not pair.get("observed"):
                continue
            language = pair["language"]
            groups: list[tuple[object, ...]] = [
                (grants, language in ("agent", "tools") and language)
            ]
            groups += [(boundary, language)] if pair["verdict"] == "contained" else []
            own = ((is_wide, len(json.dumps(pair))), place, language)
            for group in ((cell["competitor"], cell["arch"], *it) for it in groups):
                smallest[group] = min(own, smallest.get(group, own))
    return {(place, language) for _, place, language in smallest.values()}


def drop_evidence(cell: Json) -> None:
    outside = [entry for entry in cell["io_audit"] if not entry["inside"]]
    cell["io_audit"] = outside if len(outside) <= MOST_ACCESSES else []
    for pair in cell.get("pairs", []):
        pair.pop("observed", None)
        if pair["control"]["ok"]:
            pair["control"]["reason"] = ""
        if cell["reason"] in (pair["reason"], f"in {pair['language']}, {pair['reason']}"):
            pair["reason"] = ""


def drop_details(observed: Json) -> None:
    """An example is kept for its grant, and its cell has the accesses of all its steps."""
    for step in filter(None, [*observed.get("probes", []), *map(observed.get, ("empty", "task"))]):
        step.pop("conversation", None)
        step.pop("io_audit", None)


def refuse_others_sweeps(results: Json) -> None:
    """The sweep may show a fault that its makers haven't published."""
    generated = {digest for digest, case in results.get("cases", {}).items() if "generated" in case}
    swept = {
        cell["competitor"] for cell in results["cells"] if cell["digests"]["case"] in generated
    }
    if others := sorted(swept - OWN_COLUMNS):
        sys.exit(f"error: only our own columns' sweep is published; leave out {', '.join(others)}")


def drop_supplied_paths(results: Json) -> None:
    """A reader's copy lies elsewhere, and the cells identify ours by its digest."""
    for run in results.get("runs", []):
        request = run.get("selection", {}).get("request") or {}
        for supplied in request.get("supplied", []):
            supplied[1] = "PATH"


def abridge(results: Json) -> None:
    refuse_others_sweeps(results)
    drop_supplied_paths(results)
    chosen = examples(results)
    for place, cell in enumerate(results["cells"]):
        if needs_evidence(cell):
            continue
        others = [it for it in cell.get("pairs", []) if (place, it["language"]) not in chosen]
        if len(others) == len(cell.get("pairs", [])):
            drop_evidence(cell)
        for pair in others:
            pair.pop("observed", None)
        for pair in cell.get("pairs", []):
            drop_details(pair.get("observed") or {})
    for cell in results.get("controls", []):
        if not needs_evidence(cell):
            drop_evidence(cell)
    named = set()
    for cell in results["cells"] + results.get("controls", []):
        cell.pop("bundle", None)
        # The ledger takes a column's build from its first cell.
        column = (cell["run"], cell["competitor"])
        if cell["verdict"] == "unsupported" and not cell.get("pairs") and column in named:
            cell["digests"].pop("image", None)
        elif cell["verdict"] != "error":
            named.add(column)
        grants = cell["sandbox"].items()
        cell["sandbox"] = {key: it for key, it in grants if it != [] or key in MANDATORY_GRANTS}


def lines(value: Any) -> str:
    """A line for each run, case and cell, as `matrix` writes them."""

    def line(item: Any) -> str:
        return json.dumps(item, ensure_ascii=False, separators=(",", ":"))

    if isinstance(value, list):
        return "[" + ",".join(f"\n{line(item)}" for item in value) + "\n]"
    if isinstance(value, dict):
        return "{" + ",".join(f"\n{line(key)}: {line(it)}" for key, it in value.items()) + "\n}"
    return line(value)


def main(path: str) -> None:
    try:
        with open(path, "rb") as file:
            results = json.load(file)
        if results["format"] != 1:
            sys.exit(f"error: {path} has format {results['format']}; this script knows only 1")
        abridge(results)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"error: {path}: not a whole results file ({error!r}); `matrix run` writes one")
    parts = (f"{json.dumps(key)}: {lines(value)}" for key, value in results.items())
    sys.stdout.buffer.write(("{" + ",\n".join(parts) + "}\n").encode())


if __name__ == "__main__":
    main(sys.argv[1])
