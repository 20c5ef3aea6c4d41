from alsolike.cli import main

main()
