from cubectl.cli.main import console

console()
