from dbaudit.cli.main import run

run()
