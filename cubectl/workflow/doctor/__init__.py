"""Finds out why a project gets no timings, lines or sources."""

import os
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from cubectl.settings import Configuration
from cubectl.settings.cargo_project import find_cargo_project
from cubectl.settings.cubecl_file import cubecl_files, find_cubecl_file
from cubectl.settings.releases import ALL_CONFIG_FILES
from cubectl.workflow.doctor.cubecl_toml import file_findings
from cubectl.workflow.doctor.findings import Finding
from cubectl.workflow.doctor.machine import machine_findings
from cubectl.workflow.doctor.misplaced import misplaced_findings
from cubectl.workflow.doctor.probes import Probe, ProbeState, probe_findings, try_probes
from cubectl.workflow.doctor.project import project_findings, runtimes_of
from cubectl.workflow.doctor.recorded import recorded_findings
from cubectl.workflow.doctor.variables import variable_findings


@dataclass(frozen=True)
class Diagnosis:
    healthy: bool
    """No finding is a problem."""
    release: str
    release_origin: str
    cargo_manifest: Path | None
    features: tuple[str, ...]
    """Those of CubeCL and Burn that the project turns on."""
    cubecl_toml: Path | None
    config_files: tuple[Path, ...]
    probes: dict[Probe, ProbeState]
    """What a trial of each showed."""
    findings: tuple[Finding, ...]
    """Problems first."""


def diagnose(configuration: Configuration) -> Diagnosis:
    settings, release = configuration.settings, configuration.release()
    project = find_cargo_project(settings.run.command, configuration.cargo_folders())
    found = cubecl_files(release.behaviour.config_files)
    skipped = list(takewhile(lambda one: one.is_skipped_by(release), found))
    file = find_cubecl_file(release)
    if not (file or skipped):
        file = next(cubecl_files(ALL_CONFIG_FILES), None)
    probes = try_probes()
    findings = [
        *project_findings(configuration, release, project),
        *variable_findings(configuration, release, os.environ),
        *(
            each
            for one in [*skipped, file]
            if one
            for each in file_findings(one, settings, release)
        ),
        *misplaced_findings(file, skipped),
        *probe_findings(probes, settings.run, release, runtimes_of(project)),
        *machine_findings(configuration, release),
        *recorded_findings(configuration),
    ]
    return Diagnosis(
        healthy=all(finding.severity != "problem" for finding in findings),
        release=str(release.treated_as),
        release_origin=release.origin,
        cargo_manifest=project.manifest if project else None,
        features=tuple(sorted(project.features)) if project else (),
        cubecl_toml=file.path if file else None,
        config_files=configuration.files,
        probes=probes,
        findings=tuple(sorted(findings, key=lambda finding: finding.severity != "problem")),
    )
