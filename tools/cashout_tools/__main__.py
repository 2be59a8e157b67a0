from cashout_tools.cli import app

app(prog_name="cashout")
