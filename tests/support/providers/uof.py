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


def likely(id_=1, chance="0.5", outcomes=(1, 3), **attributes):
    """Outcome 1 has this probability, and each of the others has a half."""
    chances = {id_: chance if id_ == 1 else "0.5" for id_ in outcomes}
    listed = (outcome(n, odds="1.90", probabilities=each) for n, each in chances.items())
    return market(id_, *listed, **attributes)


def odds_change(*markets, started=True, **attributes):
    state = element("sport_event_status", status=int(started))
    return message("odds_change", state, element("odds", *markets or [priced()]), **attributes)


def probabilities(*markets, **attributes):
    """The answer of the probabilities API."""
    return odds_change(*markets, **attributes).replace("odds_change", "cashout")


def settlement(*outcomes, certainty=2, market_id=1, **attributes):
    outcomes = outcomes or (outcome(1, result=1), outcome(3, result=0))
    listed = element("outcomes", market(market_id, *outcomes))
    return message("bet_settlement", listed, certainty=certainty, **attributes)


def system(kind, product=LIVE, **attributes):
    return element(kind, product=product, timestamp="{now}", **attributes)


def routing_key(kind, event_id=EVENT, node="-"):
    if event_id is None:
        return f"-.-.-.{kind}.-.-.-.{node}"
    return f"hi.-.live.{kind}.1.{'.'.join(event_id.rsplit(':', 1))}.{node}"


def described(id_, name, outcomes, *children, **attributes):
    listed = element("outcomes", *(outcome(key, name=text) for key, text in outcomes.items()))
    return market(id_, listed, *children, name=name, **attributes)


DESCRIPTIONS = element(
    "market_descriptions",
    described(1, "1x2", {1: "{$competitor1}", 2: "draw", 3: "{$competitor2}"}, groups="all|score"),
    described(18, "Total", {1: "over {total}", 3: "under {total}"}, groups="all|score"),
    described(166, "Corners", {1: "many", 3: "few"}, groups="all|corners"),
    described(40, "Anytime goalscorer", {}, groups="all|scorers", outcome_type="player"),
)


def fixture(event_id=EVENT, home="North End", **attributes):
    sides = [
        element("competitor", id="sr:competitor:2", name="South & West", qualifier="away"),
        element("competitor", id="sr:competitor:1", name=home, qualifier="home"),
    ]
    found = element("fixture", element("competitors", *sides), id=event_id, **attributes)
    return element("fixtures_fixture", found, xmlns="http://schemas.sportradar.com/sportsapi/v1")
