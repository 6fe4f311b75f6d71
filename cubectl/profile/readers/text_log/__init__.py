"""The parts of CubeCL's text log: entries, tables, compilations and autotune's decisions."""
