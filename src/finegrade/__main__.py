from finegrade.cli import main

main()
