"""Labelled captures from scenes."""

from pdwkit.simulate.capture import draw_emitters, simulate, simulate_chunks
from pdwkit.simulate.loading import load_scene, scene_names
from pdwkit.simulate.scene import EmitterSpec, ModeSpec, Receiver, Scene

__all__ = [
    "EmitterSpec",
    "ModeSpec",
    "Receiver",
    "Scene",
    "draw_emitters",
    "load_scene",
    "scene_names",
    "simulate",
    "simulate_chunks",
]
