"""Phrases that the accounts of a fit share."""


def set_name(level: float | None) -> str:
    return "admissible" if level is None else f"{100 * level:g}% confidence"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
