"""What a column's name says of its part in a table of customers."""

import re
from typing import Literal

from core.tables.names import words

Role = Literal["recency", "frequency", "money"]


def _pattern(stems: str, ideographs: str) -> re.Pattern[str]:
    """Stems match at the start of a word; `$` ends one."""
    starts = "|".join(stem.replace("$", r"\b").replace("_", " ?") for stem in stems.split())
    return re.compile(rf"\b(?:{starts})|{'|'.join(ideographs.split())}")


_RECENCY = _pattern(
    r"""recen rec$ rezenz (?:days?|weeks?|months?|time)_(?:since|from|ago|inactive|idle)(?!.*first)
    inactiv idle dormant silent ultim[ao] dernier letzte zuletzt
    (?:last|latest)_(?:purchase|order|buy|bought|visit|seen|activ|transaction|txn|invoice|sale|login)""",
    "最近 最后 上次 距今 近度 最終 间隔",
)
_FREQUENCY = _pattern(
    r"""freq frecuen haufig haeufig orders$ purchases$ visits$ transactions$ invoices$ trips$
    bookings$ txns$ trx$ count$ cnt$ times$ num$ number$ n$ nb$ anzahl pedidos compras$ visitas
    commandes achats$ bestellungen kaufe$ kaeufe$""",
    "频 頻 次数 回数 订单数 笔数",
)
_MONEY = _pattern(
    r"""monet money amount amt$ mnt$ spend spent revenue sales$ turnover gmv$ ltv$ clv$ value$ paid$
    profit importe gasto monto valor ventas montant chiffre depense ca$ umsatz betrag wert$
    total(?:_price|_sum|_cost)?$(?!.\w)""",
    "金额 金額 总额 消费额 销售额 売上",
)
_PER_SOMETHING = _pattern(
    """avg average mean median per$ rate$ ratio share pct percent score$ max min$ medi[oa]$ moyen
    basket""",
    "平均 人均 率",
)
_SINCE_THE_START = _pattern("first sign_?up regist join birth created tenure open", "首次 注册")
_NO_SUM = _pattern("price precio preis prix age$ edad days dias year index limit", "价 年龄 指数")
_CUSTOMER = re.compile(
    r"(?:customer|cust|client|cliente|kunde|kunden|user|member|buyer|客户|用户|会员)"
    r"(?:id|no|nr|number|code|key|name|编号)?|id(?:client|cliente)"
)
_PRICE = _pattern("price precio preis prix", "价")
_LETTERS: dict[str, Role] = {"r": "recency", "f": "frequency", "m": "money"}


def role_of(name: str) -> Role | None:
    parts = words(name)
    text = " ".join(parts)
    if parts[:1] and parts[0] in _LETTERS and parts[1:] in ([], ["score"], ["value"], ["值"]):
        return _LETTERS[parts[0]]
    if _RECENCY.search(text) and not _SINCE_THE_START.search(text) and not _MONEY.search(text):
        return "recency"
    if _PER_SOMETHING.search(text.removesuffix(" score")):
        return None
    counts = _FREQUENCY.search(text)
    if _MONEY.search(text) and not (
        counts and counts[0] in ("count", "num", "number", "n", "freq")
    ):
        return "money"
    return "frequency" if counts else None


def is_an_amount(name: str) -> bool:
    """Whether the column's total, and a cluster's share of it, is worth a sentence."""
    return role_of(name) == "money" and "score" not in words(name) and len(name) > 1


def could_add_up(name: str) -> bool:
    text = " ".join(words(name))
    return role_of(name) != "recency" and not (_PER_SOMETHING.search(text) or _NO_SUM.search(text))


def names_a_customer(name: str) -> bool:
    return bool(_CUSTOMER.fullmatch("".join(words(name))))


def is_a_payment(name: str) -> bool:
    return is_an_amount(name) or bool(_PRICE.search(" ".join(words(name))))
