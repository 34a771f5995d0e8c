from upturn.cli import main

main()
