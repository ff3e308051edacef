"""One module for each kind of result (training, audit, sweep...), which builds its report."""

from collections.abc import Mapping

import polars as pl

from betterworld.report.account import Account
from betterworld.report.evidence import Evidence
from betterworld.report.results.audit import Audit, SelectionAudit
from betterworld.report.results.monitoring import Month
from betterworld.report.results.training import Fit, Run
from betterworld.schemas.manifest import Description, Manifest, MonitorManifest


def account_of(manifest: Description, tables: Mapping[str, pl.DataFrame]) -> Account:
    """Build the report on one audited score from its manifest and its audit tables, by name."""
    e = Evidence(manifest, tables)
    if isinstance(manifest, MonitorManifest):
        return Month(e, manifest).account()
    if isinstance(manifest, Manifest):
        return Run(e, manifest).account()
    if not (e.fit or e.summary()["rows"]):
        return SelectionAudit(e).account()
    return (Fit(e) if e.fit else Audit(e)).account()
