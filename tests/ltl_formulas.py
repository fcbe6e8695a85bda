"""Random LTL formulas, and their value on a looping run straight from the definitions. A formula is a nested tuple."""

import operator
from functools import cache

CONNECTIVES = {"and": operator.and_, "or": operator.or_, "xor": operator.ne, "implies": operator.le}
STEPS = {"next": (1, False), "previous": (-1, False), "not_previous_not": (-1, True)}  # and the value before the start
WAITS = {  # the direction, whether one tick of the window is enough, and the number of parts
    "finally": (1, True, 1), "globally": (1, False, 1), "until": (1, True, 2), "release": (1, False, 2),
    "once": (-1, True, 1), "historically": (-1, False, 1), "since": (-1, True, 2), "triggered": (-1, False, 2),
}  # fmt: skip


def random_formula(random, atoms, depth):
    if depth == 0:
        return random.choice(atoms)
    name = random.choice(["not", "fair", *CONNECTIVES, *STEPS, *WAITS, *WAITS, "globally", "finally"])
    parts = [random_formula(random, atoms, depth - 1), random_formula(random, atoms, random.randrange(depth))]
    if name == "fair":
        return "implies", None, ("globally", None, ("finally", None, parts[1])), parts[0]
    window = sorted(random.choices(range(4), k=2)) if name in WAITS and random.random() < 0.35 else None
    count = WAITS[name][2] if name in WAITS else 1 + (name in CONNECTIVES)
    return name, window and tuple(window), *random.sample(parts[:count], count)


def written(formula):
    if isinstance(formula, str):
        return formula
    name, window, *parts = formula
    return f"({name}{f'_bounded, {list(window)}' if window else ''}, {', '.join(map(written, parts))})"


def is_true_on(formula, stem, loop):
    """Each tick is the set of the atoms that are true in it."""

    @cache
    def settled(formula):
        """A tick from which its value repeats with the loop."""
        if isinstance(formula, str):
            return len(stem)
        name, window, *parts = formula
        looks_back = (STEPS | WAITS).get(name, [1])[0] < 0
        return max(map(settled, parts)) + looks_back * (window[1] if window else len(loop))

    @cache
    def value(formula, now):
        if isinstance(formula, str):
            return formula in (stem[now] if now < len(stem) else loop[(now - len(stem)) % len(loop)])
        name, window, *parts = formula
        if name == "not":
            return not value(parts[0], now)
        if name in CONNECTIVES:
            return CONNECTIVES[name](*(value(part, now) for part in parts))
        if name in STEPS:
            step, at_first = STEPS[name]
            return value(parts[0], now + step) if now + step >= 0 else at_first
        step, one_is_enough, _ = WAITS[name]
        low, high = window or (0, max(settled(formula) - now, 0) + len(loop) if step > 0 else now)
        for distance in range(high + 1):
            if (tick := now + step * distance) < 0:
                break
            if distance >= low and value(parts[-1], tick) == one_is_enough:
                return one_is_enough
            if len(parts) == 2 and value(parts[0], tick) != one_is_enough:
                break
        return not one_is_enough

    return value(formula, 0)
