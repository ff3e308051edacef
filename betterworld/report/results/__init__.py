"""One module for each kind of result, which says what its account holds."""

from collections.abc import Mapping

import polars as pl

from betterworld.report.account import Account
from betterworld.report.evidence import Evidence
from betterworld.report.results.audit import Audit, SelectionAudit
from betterworld.report.results.monitoring import Month
from betterworld.report.results.training import Fit, Run
from betterworld.schemas.manifest import Description, Manifest, MonitorManifest


def account_of(manifest: Description, tables: Mapping[str, pl.DataFrame]) -> Account:
    """The account of one audited score. `tables` goes by name, such as "summary"."""
    e = Evidence(manifest, tables)
    if isinstance(manifest, MonitorManifest):
        return Month(e, manifest).account()
    if isinstance(manifest, Manifest):
        return Run(e, manifest).account()
    if not (e.fit or e.summary()["rows"]):
        return SelectionAudit(e).account()
    return (Fit(e) if e.fit else Audit(e)).account()
