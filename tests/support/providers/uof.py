"""Builders for Sportradar's XML."""

from xml.sax.saxutils import quoteattr

LIVE, PREMATCH = 1, 3
EVENT = "sr:match:42"


def element(tag, *children, **attributes):
    listed = "".join(f" {k}={quoteattr(str(v))}" for k, v in attributes.items() if v is not None)
    return f"<{tag}{listed}>{''.join(children)}</{tag}>"


def message(kind, *children, **attributes):
    """An event message. Whoever sends it puts the time in place of `{now}`."""
    defaults = {"product": LIVE, "event_id": EVENT, "timestamp": "{now}"}
    return element(kind, *children, **defaults | attributes)


def outcome(id_, **attributes):
    return element("outcome", id=id_, **attributes)


def market(id_=1, *outcomes, **attributes):
    return element("market", *outcomes, id=id_, **attributes)


def priced(id_=1, odds="2.00", **attributes):
    """Outcome 1 is at `odds`."""
    return market(id_, outcome(1, odds=odds, active=1), outcome(3, odds="2.10"), **attributes)


def odds_change(*markets, started=True, **attributes):
    state = element("sport_event_status", status=int(started))
    return message("odds_change", state, element("odds", *markets or [priced()]), **attributes)


def settlement(*outcomes, certainty=2, **attributes):
    outcomes = outcomes or (outcome(1, result=1), outcome(3, result=0))
    listed = element("outcomes", market(1, *outcomes))
    return message("bet_settlement", listed, certainty=certainty, **attributes)


def system(kind, product=LIVE, **attributes):
    return element(kind, product=product, timestamp="{now}", **attributes)


def routing_key(kind, event_id=EVENT, node="-"):
    if event_id is None:
        return f"-.-.-.{kind}.-.-.-.{node}"
    return f"hi.-.live.{kind}.1.{'.'.join(event_id.rsplit(':', 1))}.{node}"


def described(id_, name, outcomes, **attributes):
    listed = element("outcomes", *(outcome(key, name=text) for key, text in outcomes.items()))
    return market(id_, listed, name=name, **attributes)


DESCRIPTIONS = element(
    "market_descriptions",
    described(1, "1x2", {1: "{$competitor1}", 2: "draw", 3: "{$competitor2}"}, groups="all|score"),
    described(18, "Total", {1: "over {total}", 3: "under {total}"}, groups="all|score"),
    described(166, "Corners", {1: "many", 3: "few"}, groups="all|corners"),
)


def fixture(event_id=EVENT, home="North End"):
    sides = [
        element("competitor", id="sr:competitor:2", name="South & West", qualifier="away"),
        element("competitor", id="sr:competitor:1", name=home, qualifier="home"),
    ]
    found = element("fixture", element("competitors", *sides), id=event_id)
    return element("fixtures_fixture", found, xmlns="http://schemas.sportradar.com/sportsapi/v1")
