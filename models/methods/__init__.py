"""The papers' equations."""
