from cvf.cli import main

main()
