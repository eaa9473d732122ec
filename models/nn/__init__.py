"""Neural networks: backbones, the papers' equations and sparse operators."""
