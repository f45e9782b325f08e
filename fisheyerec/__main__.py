from fisheyerec.cli.main import main

main()
