"""Sorting pulses by emitter."""

from pdwkit.deinterleave.box import box_dbscan

__all__ = ["box_dbscan"]
