"""`cashout import`."""

import io
import json
from datetime import datetime

import pytest

from cashout_commit.rules.commands import command_for
from cashout_contracts.errors import CashoutError
from cashout_contracts.parsing import parse
from cashout_contracts.topics import Topic
from cashout_operator.files.json_values import read_values
from tests.support import messages
from tests.support.bet_files import HEADER, entries, table, workbook
from tests.support.checks import expect
from tests.support.forms import ENVELOPES, in_camel_case, twice
from tests.support.operator import operate

CLEAN = (
    '{"type": "bet.register", "bet_id": "1", "account_id": "7", "currency": "EUR", '
    '"stake": "10.10", "legs": [{"market_id": "é", "selection_id": "3", "odds": "1.15"}]}\n'
    '{"type": "bet.settle", "bet_id": "1", "revision": 1, "outcome": "won", '
    '"full_return": "11.61"}\n'
)
NUMBERS = CLEAN
for number in ("1", "7", "3", "10.10", "1.15", "11.61"):
    NUMBERS = NUMBERS.replace(f'"{number}"', number)
COMMANDS = list(map(json.loads, CLEAN.splitlines()))


def values(text):
    return list(read_values(io.StringIO(text), text))


def meaning(content):
    sent = [entry.command.to_json() for entry in entries(content)]
    commands = [parse(Topic.BULK, value) for value in sent]
    return [(command.bet_id, command_for(command, None).input_hash()) for command in commands]


FORMS = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "joined": CLEAN.replace("\n", "\n\ufeff", 1),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \t\n\n"),
    "no last newline": CLEAN.rstrip(),
    "no type": CLEAN.replace('"type": "bet.register", ', ""),
    "numbers": NUMBERS,
    "spaces around the currency": CLEAN.replace('"EUR"', '" eur\u00a0"'),
    "fractional odds": CLEAN.replace('"1.15"', '"3/20"'),
    "camelCase": "\n".join(json.dumps(in_camel_case(c) | {"correlationId": 1}) for c in COMMANDS),
    "array": json.dumps(COMMANDS),
    "indented array": "\ufeff\r\n" + json.dumps(COMMANDS, indent=2).replace("\n", "\r\n"),
    "arrays joined": "".join(json.dumps([command]) for command in COMMANDS),
    "UTF-16 array": json.dumps(COMMANDS, indent=2).replace("\n", "\r\n").encode("utf-16"),
    "array of numbers": "[" + NUMBERS.replace("\n", ",", 1) + "]",
    "indented objects": "\n".join(json.dumps(command, indent=2) for command in COMMANDS),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_ordinary_form_of_a_file_reads_as_the_clean_one(form):
    assert form != CLEAN
    assert meaning(form) == meaning(CLEAN)
    assert len(meaning(CLEAN)) == 2


def test_unknown_fields_are_named_and_not_sent():
    legs = [messages.leg("m1", "+150", punter={"name": "Ann"})]
    bet = messages.bet(legs=legs, maxPayout="50.00", email="ann@example.com")
    [(_, command, unknown, _)] = entries(json.dumps(bet))
    assert unknown == ("legs.0.punter", "email")
    assert b"ann" not in command.to_json().lower()
    assert parse(Topic.BULK, command.to_json()) == parse(Topic.BULK, json.dumps(bet).encode())


@pytest.mark.parametrize("content", ["", "\ufeff", " \r\n\n", "[]", "[\n]\n"])
def test_a_file_with_no_command_is_an_error(engine, tmp_path, content):
    (tmp_path / "bets.json").write_text(content, "utf-8")
    done = operate(engine.settings, "import", str(tmp_path / "bets.json"))
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr == "error: the file has no commands\n"


def test_metadata_reaches_the_events_as_it_was_written(engine, client, tmp_path):
    bet = messages.bet()
    (tmp_path / "bets.jsonl").write_bytes(messages.with_metadata(bet))
    assert operate(engine.settings, "import", str(tmp_path / "bets.jsonl")).exit_code == 0
    assert messages.METADATA in client.wait_for("events", bet_id=bet["bet_id"]).value


def test_a_line_above_its_bet_is_counted_by_how_it_ends(engine, tmp_path):
    good, bad, missing = (messages.bet() for _ in range(3))
    lines = [messages.settlement(bet, "won", "20.00") for bet in (good, missing)]
    lines += [messages.settlement(bad, "won", "20.005"), good, bad]
    (tmp_path / "bets.jsonl").write_text("\n".join(map(json.dumps, lines)))
    done = operate(engine.settings, "import", str(tmp_path / "bets.jsonl"))
    assert (done.exit_code, done.stderr[:20]) == (1, "line 3: full_return:")
    assert done.stdout.splitlines() == [
        "Loaded 3 lines; 0 were loaded before.",
        "Kept until its bet comes: 1 line.",
        "Not loaded: 1 line, named above.",
    ]


def test_it_gives_up_when_commit_does_not_answer_and_names_the_line(new_engine, tmp_path):
    (tmp_path / "bets.jsonl").write_text(CLEAN, "utf-8")
    arguments = "import", str(tmp_path / "bets.jsonl"), "--timeout-seconds=1"
    done = operate(new_engine().settings, *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr.startswith("error: line 1: the outcome of bet.register is unknown")


def test_an_array_may_be_far_larger_than_the_part_that_is_read_at_once():
    items = [{"note": "é],[" * (number % 100)} for number in range(10_000)]
    found = values(json.dumps(items, indent=1, ensure_ascii=False) + " " * 3_000_000)
    assert [json.loads(entry.value) for entry in found] == items
    assert found[-1].place == "line 29999, item 10000"


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        ('[{},\n{"a": 1,\n"b" 2}, {}]', "line 2, item 2", "(line 3). The rest of the file was not"),
        ("[{},\n{}", "line 2, item 3", "cut short"),
        ('[{}, {"a": ' + "[" * 100_000, "line 1, item 2", "cut short"),
        ('[{}, {"a": "' + "x" * 2_000_000, "line 1, item 2", "far too large"),
        ('[{}, "' + "x" * 2_000_000, "line 1, item 2", "far too large"),
        ('[{"a": "\\x"}]', "line 1, item 1", "Invalid \\escape (line 1)"),
        ("// exported\n[{}]", "line 1, item 1", "Unexpected symbol '/' (line 1)"),
        ("[{},\n".encode("utf-16") + b"{", "line 2, item 2", "is not JSON"),
    ],
    ids=["broken", "cut short", "deep", "large", "large string", "escape", "comment", "odd bytes"],
)
def test_a_file_that_cannot_be_read_to_its_end_says_where_it_stopped(content, place, cause):
    last = entries(content)[-1]
    assert last.place == place
    assert cause in last.why


def test_an_array_can_be_left_half_read():
    found = read_values(io.StringIO("[{}, {}, {"), "[")
    assert next(found).value == b"{}"
    found.close()  # An error in ijson's clean-up would be a warning, and fail the test.


def test_an_item_of_an_array_is_passed_on_exactly_as_it_was_written():
    items = [rb'{"stake": 1.10, "stake": 1e2, "id": "\ud800}{"}', b'{"id": "caf\xe9"}', b"{ }"]
    text = (b"[" + b", ".join(items) + b"]").decode(errors="surrogateescape")
    assert [each.value for each in values(text)] == items


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_in_another_encoding_is_refused_whole(encoding):
    with pytest.raises(CashoutError, match="not UTF-8 text"):
        entries(CLEAN.encode(encoding))


def test_a_comment_between_lines_is_named_and_hides_no_command():
    found = values(f"// exported, today\n```json\n{CLEAN}\n```")
    assert [json.loads(entry.value) for entry in found[2:-1]] == COMMANDS
    assert [entry.place for entry in found[:2]] == ["line 1", "line 2"]
    assert all("comment or a code fence" in each.value.detail for each in (*found[:2], found[-1]))


def test_a_bet_from_json_csv_or_xlsx_is_the_same_bet(engine, client, tmp_path):
    first, second = client.open_market(), client.open_market()
    bet = messages.bet(first, second, stake="1250.50", placed_at="2026-07-01T11:00:00Z")
    owner = [bet["bet_id"], bet["account_id"], "EUR"]
    text = table(
        f"{','.join(owner)},STAKE,{second},home,3/1,01.07.2026 13:00",
        f",,,,{first},home,4.00,",
        extra="Placed At",
    )
    placed_at = datetime.fromisoformat("2026-07-01T13:00")
    rows = [[*owner, 1250.5, market_id, "home", 4, placed_at] for market_id in (first, second)]
    files = {
        "Loaded 1 command; 0 were": text.replace(",", ";").replace("STAKE", "1.250,50").encode(),
        "Loaded 0 commands; 1 were": workbook([*HEADER.split(","), "placedAt"], *rows),
        "Loaded 0 lines; 1 were": json.dumps(bet).encode(),
    }
    for said, content in files.items():
        (tmp_path / "bets").write_bytes(content)
        done = operate(engine.settings, "import", str(tmp_path / "bets"), "--tz=Europe/Berlin")
        assert (done.exit_code, done.stdout) == (0, f"{said} loaded before.\n")
    expect(client.offer(bet), cashout_stake="1250.50", amount="4514.30")


def test_a_table_registers_no_bet_with_a_bad_row_and_a_dry_run_none(engine, client, tmp_path):
    market_id = client.open_market()
    good, bad = messages.bet(), messages.bet()
    rows = [f"{b['bet_id']},{b['account_id']},EUR,10.00,{market_id},home,4" for b in (bad, good)]
    (tmp_path / "bets.csv").write_text(table(*rows, f"{bad['bet_id']},,,,m2,home,05-Feb"))
    operate(engine.settings, "import", str(tmp_path / "bets.csv"), "--dry-run")
    done = operate(engine.settings, "import", str(tmp_path / "bets.csv"))
    assert (done.exit_code, done.stderr[:31]) == (1, "row 4: odds: '05-Feb' is a date")
    assert done.stdout.startswith("Loaded 1 command; 0 were loaded before.")
    expect(client.offer(good), amount="19.00")
    expect(client.quote(bad), reason="bet_not_found")


def test_an_array_is_loaded_and_each_unclear_item_is_named(engine, client, tmp_path):
    market_id = client.open_market("evens")
    fractional = messages.bet(market_id, odds="100/30", stake="6.00", channel="shop")
    capped = messages.bet(market_id, odds="+300", max_payout="20.00", channel="web")
    items = [json.dumps(bet).encode() for bet in (fractional, in_camel_case(capped))]
    unclear = {
        **{name: wrap(capped) for name, wrap in ENVELOPES.items() if "frame" not in name},
        "stake: is given twice": twice(capped, "stake", "1.00"),
        "bet_id: Field required (unknown: id)": b'{"id": 1}',
        "add BGN=N to CASHOUT_CURRENCIES": json.dumps(messages.bet(currency="BGN")).encode(),
    }
    (tmp_path / "bets.json").write_bytes(b"[" + b",\n".join([*items, *unclear.values()]) + b"]")
    done = operate(engine.settings, "import", str(tmp_path / "bets.json"))
    assert done.exit_code == 1
    assert done.stdout.splitlines() == [
        "Loaded 2 lines; 0 were loaded before.",
        "Ignored in 2 lines: channel",
        "Not loaded: 6 lines, named above.",
    ]
    for number, (line, cause) in enumerate(zip(done.stderr.splitlines(), unclear, strict=True), 3):
        assert line.startswith(f"line {number}, item {number}: ")
        assert cause in line
    expect(client.offer(fractional), amount="12.35")
    expect(client.offer(capped), amount="9.50")


def test_each_bad_line_is_named_and_the_rest_are_loaded_once(engine, client, tmp_path):
    market_id = client.open_market()
    bets = [messages.bet(market_id, cashed_stake="4.00") for _ in range(1200)]
    lines = [json.dumps(bet).encode() for bet in bets]
    lines[2:2] = [
        b"",
        b"{not json",
        b'{"bet_id": "caf\xe9"}',
        json.dumps(messages.bet(stake="10.005")).encode(),
        json.dumps(bets[0] | {"stake": "11.00"}).encode(),
        json.dumps(messages.bet(note="x" * 200_000)).encode(),
    ]
    (tmp_path / "bets.jsonl").write_bytes(b"\n".join(lines))
    for summary in ("Loaded 1,200 lines; 0 were", "Loaded 0 lines; 1,200 were"):
        done = engine.run("import", str(tmp_path / "bets.jsonl"))
        assert (done.returncode, summary in done.stdout) == (1, True), done.stdout + done.stderr
        named = [line.split(": ")[:2] for line in sorted(done.stderr.splitlines())]
        assert named == [
            ["line 4", "message"],
            ["line 5", "message"],
            ["line 6", "stake"],
            ["line 7", "bet_conflict"],
            ["line 8", "message"],
        ]
    expect(client.offer(bets[-1]), cashout_stake="6.00")


def test_a_bet_that_may_be_void_needs_its_time(engine, client, tmp_path):
    bet = messages.bet(client.open_market(voids=[{"to": "2020-01-02T00:00:00Z"}]))
    (tmp_path / "bets.jsonl").write_text(json.dumps(bet))
    done = operate(engine.settings, "import", str(tmp_path / "bets.jsonl"))
    assert (done.exit_code, "placed_at" in done.stderr) == (1, True)
    expect(client.quote(bet), reason="bet_not_found")


def test_a_bet_that_may_be_from_before_a_deduction_needs_its_time(engine, client, tmp_path):
    deductions = [{"at": "2020-01-02T00:00:00Z", "fraction": "0.5"}]
    bet = messages.bet(client.open_market(deductions=deductions))
    at_starting_price = messages.bet(bet["legs"][0]["market_id"], odds="SP")
    path = tmp_path / "bets.jsonl"
    path.write_text("\n".join(map(json.dumps, (bet, at_starting_price))))

    done = operate(engine.settings, "import", str(path))

    assert done.exit_code == 1
    assert "placed_at" in done.stderr
    expect(client.quote(bet), reason="bet_not_found")
    expect(client.quote(at_starting_price), cause="not_eligible")
    path.write_text(json.dumps(bet | {"placed_at": "2020-01-01T00:00:00Z"}))
    assert operate(engine.settings, "import", str(path)).exit_code == 0
    expect(client.quote(bet), amount="11.87")


def test_a_settlement_is_held_back_if_an_earlier_command_of_its_bet_was_refused(
    engine, client, tmp_path
):
    changed, other = client.place(), client.place()
    lines = [changed | {"cashed_stake": "6.00"}, other]
    lines += [messages.settlement(bet, "won", "40.00") for bet in (changed, other)]
    (file := tmp_path / "bets.jsonl").write_text("\n".join(map(json.dumps, lines)))

    done = operate(engine.settings, "import", str(file))

    assert "line 3: was not sent" in done.stderr
    assert client.wallet(other, 2) == 40
    expect(client.offer(changed), cashout_stake="10.00")
