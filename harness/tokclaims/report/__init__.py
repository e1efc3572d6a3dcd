"""Rendering a findings page, tables and figures from `verdicts.json` alone."""
