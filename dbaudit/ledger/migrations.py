"""Format 1 of the ledger as format 2. Nothing here may follow later changes: it describes those two formats alone."""

import json
from typing import Any

import pyarrow as pa

from dbaudit.io import columns

ROW_NUMBER_WAS = "nonce"  # the column of dbaudit_rows that is now row_number

# Format 1 stored its internal macros under these names, after dbaudit_.
OLD_MACROS = """
    agrees apriori at_least audit_itemsets audit_job audited_ids bar basket_cause basket_evidence basket_findings
    basket_outbox bits by_column cells claims codebook coded coded_rules coins column_facts column_statistics commas
    commonest condense confirm_decoys confirms count_points counted_names decode decoy_candidates decoy_draws
    decoy_limits digest digits disputed divergence draw dropped each entries explain explained fake_baskets far_counts
    fraction frequent from gathered gathered_rules goal growth hmac id_text image installed is_far is_integer
    is_numeric item_lists item_supports itemset_job job job_test listed literal literals look map_names mask_coded
    masked_job measured_rules medians min_far names new_job number outlier_cause outlier_evidence outlier_findings
    outlier_job outlier_test own_tokens pad padded_hmac plan_coded plan_points plural points precision present
    profile_of quick_draw quote radius recount recounted_findings refutes result_size returned_ids returned_tags
    row_outbox row_tag same_items scaled scaling scaling_of sent_names snap split spread squared stays_whole steady
    strays supports tagged_job thinned thinning too_many transform true_itemsets type_limit unmask values whole
""".split()  # noqa: SIM905

# It stored the choices for reading a source under the names of Python's keywords.
_CHOICES = {
    "table": "table_name",
    "query": "select_statement",
    "where": "row_condition",
    "decimal": "decimal_mark",
    "row_numbers": "rows_are_numbered",
    "scale": "scaling_method",
    "nulls": "gap_rule",
    "item": "item_column",
    "label": "label_column",
    "format": "layout",
    "blank_lines": "blank_line_rule",
}
_LISTED_CHOICES = {
    "id": "id_columns",
    "columns": "mined_columns",
    "exclude": "excluded_columns",
    "keep": "carried_columns",
    "basket": "basket_columns",
    "ignore_items": "ignored_items",
}


def upgraded_rows(rows: pa.Table) -> pa.Table:
    """Rows of a snapshot in either format. Its Parquet files are never written again."""
    return rows.rename_columns({ROW_NUMBER_WAS: "row_number"}) if ROW_NUMBER_WAS in rows.column_names else rows


def upgraded_jobs(jobs: pa.Table) -> pa.Table:
    """Rows of dbaudit_jobs."""
    specs = [json.dumps(_spec(row["task"], json.loads(row["spec"]))) for row in jobs.to_pylist()]
    return columns.replaced(jobs, "spec", pa.array(specs, pa.string()))


def _spec(task: str, old: dict[str, Any]) -> dict[str, Any]:
    origin, storage = old.get("origin"), {"place": "ledger"}
    if old.get("pruned"):
        storage = {"place": "pruned"}
    elif origin:
        storage = {"place": "source", "name": origin["source"]}
    elif old.get("parquet"):
        storage = {"place": "files", "folder": old["parquet"], "made_on_spark": old["on_spark"]}
    plan = _outlier_plan(old) if task == "outliers" else _itemset_plan(old)
    return {
        "plan": plan | {"choices": origin and _choices(origin["reading"]) | _as_then(task, old)},
        "data_format": old["data_format"],
        "storage": storage,
        "rows_sent": old.get("sent"),
        "source_digest": old.get("digest"),
        "folder_digest": old.get("folder"),
    }


def _as_then(task: str, old: dict[str, Any]) -> dict[str, Any]:
    """Choices that make today's readers find what format 1 found in the same source."""
    own = {"mined_columns": old["columns"]} if task == "outliers" else {"mark_between_items": "none"}
    return own | {"as_in_format_1": True}


def _choices(reading: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in reading.items() if value is not None}
    choices = {new: given[old] for old, new in _CHOICES.items() if old in given}
    choices |= {new: columns.listed(given[old]) for old, new in _LISTED_CHOICES.items() if old in given}
    if isinstance(features := given.get("features"), dict):
        choices["expressions"] = features
    elif features:
        pairs = (text.partition("=") for text in columns.listed(features))
        choices["expressions"] = {name.strip(): expression for name, _, expression in pairs}
    return choices


def _outlier_plan(old: dict[str, Any]) -> dict[str, Any]:
    scaling, options = dict(old["scaling"]), old.get("options", {})
    scaling |= {"method": scaling.pop("scale"), "gaps": scaling.pop("nulls")}
    sent_names = [f"{name} (value)" if name.lower() in ("tag", "strict") else name for name in old["columns"]]
    threshold = {"share": None if old["p"] is None else str(old["p"]), "fewest_near": old["neighbours"]}
    made = {"wanted": old["decoys_wanted"], "far": old.get("far_decoys", 0), "near": old.get("near_decoys", 0)}
    return {
        "definition": {"kind": "radius", "d": old["d"], "min_far": old["min_far"]} | threshold,
        "rows": old["rows"],
        "dropped": old["dropped"],
        "columns": {"names": old["columns"], "types": old["source_types"]},
        "scaling": scaling,
        "coordinates": {"names": sent_names} | {name: old[name] for name in ("types", "low", "high", "whole")},
        "decoys": {"confidence": old["confidence"], "tolerance": old["tolerance"]} | made,
        "shares": old.get("shares"),
        "id_columns": options.get("ids"),
        "carried_columns": options.get("kept"),
    }


def _itemset_plan(old: dict[str, Any]) -> dict[str, Any]:
    mask = {"kind": old["scheme"], "group_size": old["k"], "shared_tokens": old["shared"], "fake_tokens": old["fakes"]}
    sizes = {"plain": old.get("plain_itemsets"), "answer": old.get("answer_itemsets"), "estimated": True}
    return {name: old[name] for name in ("baskets", "item_type", "items", "entries")} | {
        "least_count": old["min_count"],
        "mask": mask | {"mean_extra_tokens": old["extra"], "greatest_growth": min(old["max_growth"], 1e18)},
        "entries_sent": old.get("entries_sent", 0),
        "sizes": sizes if "plain_itemsets" in old else None,
        "has_labels": old.get("labelled", False),
        "sent_digest": old.get("sent_digest"),
    }
