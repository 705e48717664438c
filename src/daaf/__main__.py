from daaf.cli import main

main()
