"""A short name for each cluster, from its strongest traits."""

from collections import Counter

from core.segments.centres import Described

_NOTABLE = 0.3
_USUAL_TRAITS, _MOST_TRAITS = 2, 4


def name_clusters(described: list[Described], shares: list[float]) -> list[str]:
    """Names are distinct: a shared one takes more traits, and at last the cluster's number."""
    k = len(shares)
    traits = [
        sorted((c.traits[cluster] for c in described if c.traits), reverse=True)[:_MOST_TRAITS]
        for cluster in range(k)
    ]
    # A large cluster lies near the table's mean, since it makes up most of it.
    bars = [_NOTABLE * max(1 - share, 0.1) for share in shares]
    texts = [
        [trait.text for trait in own if trait.strength > bar]
        for own, bar in zip(traits, bars, strict=True)
    ]
    plain = "typical rows" if any(column.traits for column in described) else "cluster"
    names = [""] * k
    for length in range(_USUAL_TRAITS, _MOST_TRAITS + 1):
        uses = Counter(names)
        for cluster, name in enumerate(names):
            if not name or uses[name] > 1:
                names[cluster] = ", ".join(texts[cluster][:length]) or plain
    uses = Counter(names)
    numbered = (f"{name} ({at})" if uses[name] > 1 else name for at, name in enumerate(names))
    return [_capitalised(name) for name in numbered]


def _capitalised(name: str) -> str:
    """Only our own words: a column's name keeps its case."""
    ours = name.startswith(("high ", "low ", "late ", "early ", "near ", "typical ", "cluster"))
    return name[0].upper() + name[1:] if ours else name
